#include "ptx/checkers/race/owned_cells.hpp"

#include <algorithm>
#include <bit>

#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {
namespace {

constexpr size_t kMaxListed = (size_t{1} << 27) - 2;
// A loop may access the same cells without end. The list stops growing at this many more entries
// than there are cells, by when the full tables are no larger.
constexpr size_t kSpareListed = 1 << 16;

}  // namespace

Mask OwnedCells::record(const Access& access, Mask lanes, int shift, uint32_t time) {
  if (accesses_.size() >= std::min(kMaxListed, stores.size() + kSpareListed)) return lanes;
  const auto block = static_cast<uint32_t>(access.warp.block->number);
  const auto warp = static_cast<uint32_t>(access.warp.index);
  accesses_.push_back({time, block, access.instruction.pc, warp});
  const auto handle = static_cast<uint32_t>(accesses_.size() * kWarpSize);
  const bool is_load = access.kind == Access::Kind::load;
  uint32_t* stored = stores.data() + (access.base >> shift);
  uint32_t* loaded = loads.empty() ? nullptr : loads.data() + (access.base >> shift);
  uint32_t* latest = is_load ? loaded : stored;
  const uint32_t cells = access.bytes >> shift;

  const auto takes_untouched_cells = [&] {
    const uint32_t first = access.lowest >> shift;
    uint32_t any = 0;
    for (size_t lane = 0; lane < kWarpSize; ++lane) any |= stored[first + lane];
    for (size_t lane = 0; loaded && lane < kWarpSize; ++lane) any |= loaded[first + lane];
    if (any != 0) return false;
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      latest[first + lane] = handle + static_cast<uint32_t>(lane);
    return true;
  };
  if (access.is_coalesced && lanes == ~Mask{0} && cells == 1 && takes_untouched_cells()) return 0;

  Mask rest = 0;
  for_each_lane(lanes, [&](uint32_t lane) {
    const auto is_foreign = [&](uint32_t other) {
      return other != 0 && (other == kDisowned || other % kWarpSize != lane ||
                            listed(other).block != block || listed(other).warp != warp);
    };
    const uint32_t first = access.offsets[lane] >> shift;
    for (uint32_t cell = first; cell < first + cells; ++cell) {
      if (!is_foreign(stored[cell]) && !(loaded && is_foreign(loaded[cell]))) continue;
      rest |= kLaneBits[lane];
      return;
    }
    for (uint32_t cell = first; cell < first + cells; ++cell) {
      if (loaded) loaded[cell] = 0;
      latest[cell] = handle + lane;
    }
  });
  if (rest == lanes) accesses_.pop_back();
  return rest;
}

}  // namespace kerncheck::ptx
