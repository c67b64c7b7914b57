#include "ptx/checkers/races.hpp"

#include <algorithm>
#include <utility>

#include "ptx/checkers/visit.hpp"

namespace kerncheck::ptx {
namespace {

using enum History::Strength;

bool is_watched(const Region& region) {
  return region.space == Space::shared || (region.space == Space::global && !region.read_only);
}

}  // namespace

void Races::on_launch(const Machine& machine) {
  machine_ = &machine;
  foresees_ = std::exchange(foresees_next_, false);
  if (!foresees_) {
    threats_.clear();
    threat_count_ = 0;
    has_forgotten_ = false;
  }
  older_.resize(1);
  races_.clear();
  const std::vector<Region>& regions = machine.memory.regions();
  global_.resize(regions.size());
  for (std::vector<History>& histories : shared_) histories.resize(regions.size());
  for (const Region& region : regions) {
    global_[region.index].reset(region.arena.data.size());
    for (std::vector<History>& histories : shared_)
      histories[region.index].reset(region.span_bytes());
  }
}

void Races::on_block_start(const Block& block) {
  while (block.slot >= shared_.size()) {
    std::vector<History>& histories = shared_.emplace_back();
    for (const Region& region : machine_->memory.regions())
      histories.emplace_back().reset(region.span_bytes());
  }
}

// In shared memory `volatile` is mostly a stand-in for a barrier. It makes a flag only after a
// fence.
bool Races::is_strong(const Access& access) const {
  const Instruction& op = access.instruction;
  if (access.kind == Access::Kind::load) return op.order.strong || intent_.peeks[op.pc];
  if (intent_.unlocks[op.pc]) return true;
  if (!op.order.is_volatile || access.region->space != Space::shared) return op.order.strong;
  return std::ranges::any_of(causality_.groups(access.warp), [&](const Causality::Group& group) {
    const Past since_barrier{group.outlook.block_synced + 1, group.outlook.block, access.actor,
                             access.lanes};
    return (group.lanes & access.lanes) != 0 &&
           group.outlook.clock.known(since_barrier, kFencedInBlock) != 0;
  });
}

History& Races::history_of(const Access& access) {
  const bool is_shared = access.region->space == Space::shared;
  return (is_shared ? shared_[access.warp.block->slot] : global_)[access.region->index];
}

void Races::on_access(const Access& access) {
  if (!access.region || !is_watched(*access.region)) return;
  const Region& region = *access.region;
  const auto base = static_cast<uint32_t>(region.arena_offset);
  // A lane that crosses a gap goes element by element.
  const int piece = std::min(access.bytes, region.element_bytes);
  uint32_t offsets = access.bytes | (access.inside == access.lanes ? 0 : piece);
  for (int lane = 0; lane < kWarpSize; ++lane)
    offsets |= (access.inside & kLaneBits[lane]) != 0 ? access.offsets[lane] - base : 0;
  History& history = history_of(access);
  history.refine(offsets);
  const bool strong = is_strong(access);
  const bool loads = access.kind == Access::Kind::load;
  loads ? history.open(history.loads[strong ? kStrong : kPlain])
        : history.open(history.stores[strong ? kStrong : kPlain]);

  if (intent_.acquires[access.instruction.pc]) causality_.acquire(access);
  for (const auto& [lanes, outlook] : causality_.groups(access.warp)) {
    const Mask own = access.issuer < 0 ? lanes : (lanes >> access.issuer & 1) * ~Mask{0};
    Visit visit(*this, access, outlook, history, strong);
    for_each_lane(visit.take_short_cut(own & access.inside, base), [&](int lane) {
      visit.visit(lane, access.offsets[lane] - base, 0, access.bytes);
    });
    for_each_lane(own & access.lanes & ~access.inside & ~access.outside, [&](int lane) {
      for (int skip = 0; skip < access.bytes; skip += piece) {
        const int64_t offset = region.storage_offset(access.addresses[lane] + skip);
        if (offset >= 0) visit.visit(lane, static_cast<uint32_t>(offset), skip, piece);
      }
    });
  }
  if (strong && !loads && intent_.any_acquires) causality_.release(access);
  if (machine_->launch->lanes_in_step) causality_.keep_in_step(access.warp);
}

}  // namespace kerncheck::ptx
