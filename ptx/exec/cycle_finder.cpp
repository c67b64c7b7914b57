#include "ptx/exec/cycle_finder.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <string_view>

namespace kerncheck::ptx {
namespace {

void mix(uint64_t& hash, const void* bytes, size_t count) {
  hash = hash * 0x9e3779b97f4a7c15 +
         std::hash<std::string_view>{}({static_cast<const char*>(bytes), count});
}

}  // namespace

CycleFinder::CycleFinder(const DecodedKernel& kernel) {
  std::vector<bool> decides(kernel.rows);
  bool grows = true;
  const auto add = [&](Arg arg) {
    grows |= !decides[arg.shadow_row];
    decides[arg.shadow_row] = true;
  };
  const auto is_deciding = [&](Arg arg) { return decides[arg.shadow_row]; };
  while (std::exchange(grows, false)) {
    for (const Instruction& op : kernel.code) {
      const bool feeds = std::any_of(op.out.begin(), op.out.begin() + op.outputs, is_deciding);
      const bool is_memory = op.flow == Flow::effect || (op.flow == Flow::collective && op.aligned);
      const bool steers =
          op.flow == Flow::branch || op.flow == Flow::exit || op.flow == Flow::barrier;
      if (feeds && is_memory) grows |= !std::exchange(reads_memory_, true);
      reads_clock_ |= feeds && op.reads_clock;
      if (op.flow != Flow::compute || feeds) add(op.guard);
      // An address that keeps growing ends the launch too, when it leaves its allocation.
      if (is_memory && op.inputs > 0) add(op.in[0]);
      if (feeds || steers || (is_memory && reads_memory_))
        std::for_each(op.in.begin(), op.in.begin() + op.inputs, add);
    }
    for (const Fragment& fragment : kernel.fragments) {
      if (std::ranges::any_of(fragment.registers, is_deciding))
        grows |= !std::exchange(reads_memory_, true);
      if (reads_memory_) std::ranges::for_each(fragment.registers, add);
    }
  }
  // A row that registers share holds nothing from one basic block to the next.
  std::map<uint32_t, std::map<uint32_t, Arg>> by_row;
  for (const Instruction& op : kernel.code) {
    for (const Arg arg : std::span(op.out.data(), op.outputs)) {
      if (!arg.is_constant) by_row[arg.row][arg.shadow_row] = arg;
    }
  }
  for (const auto& [row, registers] : by_row) {
    if (registers.size() == 1 && is_deciding(registers.begin()->second))
      deciding_.push_back(registers.begin()->second);
  }
}

uint64_t CycleFinder::hash_of_warps(Blocks blocks) const {
  uint64_t hash = 0;
  for (const std::unique_ptr<Block>& block : blocks) {
    const size_t signals = block->signals.size();
    mix(hash, &signals, sizeof signals);
    mix(hash, block->arrived.data(), sizeof block->arrived);
    for (const Warp& warp : block->warps) {
      mix(hash, warp.lane_groups.data(), warp.lane_groups.size() * sizeof(LaneGroup));
      if (warp.live == 0 || !warp.started) continue;
      for (const Arg arg : deciding_)
        mix(hash, warp.regs.lanes<void>(arg), (arg.is_wide() ? 2 : 1) * sizeof(Row));
    }
  }
  return hash;
}

uint64_t CycleFinder::hash_of_memory(const LaunchContext& context, Blocks blocks) const {
  uint64_t hash = 0;
  if (!reads_memory_) return hash;
  for (const std::unique_ptr<Block>& block : blocks) {
    mix(hash, block->shared.data(), block->shared.size());
    for (const Warp& warp : block->warps) mix(hash, warp.local.data(), warp.local.size());
  }
  for (const Region* region : context.memory.regions()) {
    if (context.memory.has_stored_to(*region))
      mix(hash, region->memory->data(), region->memory->size());
  }
  return hash;
}

bool CycleFinder::has_repeated(const LaunchContext& context, Blocks blocks) {
  if (reads_clock_) return false;
  const uint64_t warps = hash_of_warps(blocks);
  if (rounds_ > 0 && warps == saved_warps_ && hash_of_memory(context, blocks) == saved_memory_)
    return true;
  if (std::has_single_bit(++rounds_)) {
    saved_warps_ = warps;
    saved_memory_ = hash_of_memory(context, blocks);
  }
  return false;
}

}  // namespace kerncheck::ptx
