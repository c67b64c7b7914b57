#include "ptx/checkers/race/loads_in_flight.hpp"

#include <algorithm>
#include <set>

namespace kerncheck::ptx {
namespace {

// A thread has at most 255 registers for loads to fill.
constexpr size_t kMaxInFlight = 256;

bool waits_for(const Instruction& op, const Instruction& load) {
  const auto is_loaded = [&](Arg arg) {
    return std::any_of(load.out.begin(), load.out.begin() + load.outputs,
                       [&](Arg result) { return result.shadow_row == arg.shadow_row; });
  };
  // A matrix instruction keeps its operands elsewhere, and is taken to use or to await them all.
  const bool is_matrix = op.flow == Flow::collective && op.aligned && op.outputs == 0;
  return op.is_fence || op.flow == Flow::barrier || is_matrix ||
         std::any_of(op.in.begin(), op.in.begin() + op.inputs, is_loaded);
}

}  // namespace

LoadsInFlight::LoadsInFlight(const DecodedKernel& kernel)
    : kernel_(kernel),
      has_bulk_loads_(std::ranges::any_of(kernel.code, &Instruction::is_bulk_load)) {}

void LoadsInFlight::start(const Block& block) {
  if (!has_bulk_loads_) return;
  if (block.slot >= recent_.size()) recent_.resize(block.slot + 1);
  recent_[block.slot].assign(block.warps.size(), {});
}

void LoadsInFlight::remember(const Access& load) {
  std::vector<Load>& loads = recent_[load.warp.block->slot][load.warp.index];
  if (loads.size() == 2 * kMaxInFlight) loads.erase(loads.begin(), loads.begin() + kMaxInFlight);
  loads.push_back({load.instruction.pc, load.warp.context->time});
}

std::optional<uint32_t> LoadsInFlight::earliest_in_flight(const Warp& warp,
                                                          const Instruction& arrival) {
  if (!has_bulk_loads_ || arrival.flow == Flow::barrier || arrival.is_fence) return std::nullopt;
  std::vector<Load>& loads = recent_[warp.block->slot][warp.index];
  // Only the latest run of an instruction counts, since running again would have waited for the
  // last.
  std::set<uint32_t> seen;
  const auto landed = std::find_if(loads.rbegin(), loads.rend(), [&](const Load& load) {
    return !seen.insert(load.pc).second || may_land_before(load.pc, arrival.pc);
  });
  loads.erase(loads.begin(), landed.base());
  return loads.empty() ? std::nullopt : std::optional(loads[0].time);
}

// Whether any path from the load to the arrival waits for it. The path that the warp took is not
// known, and a finding must hold whichever it was.
bool LoadsInFlight::may_land_before(uint32_t load, uint32_t arrival) {
  const auto [known, is_new] = lands_.try_emplace({load, arrival}, true);
  if (!is_new) return known->second;
  std::set<std::pair<uint32_t, bool>> seen;  // Each pc, with whether the path there has waited.
  for (std::vector open{std::pair(load + 1, false)}; !open.empty();) {
    const auto [pc, has_waited] = open.back();
    open.pop_back();
    if (!seen.emplace(pc, has_waited).second || pc == load || pc == arrival) continue;
    const Instruction& op = kernel_.code[pc];
    const bool waited = has_waited || waits_for(op, kernel_.code[load]);
    if (op.flow == Flow::branch) open.emplace_back(op.target, waited);
    if (op.guarded || (op.flow != Flow::branch && op.flow != Flow::exit))
      open.emplace_back(pc + 1, waited);
  }
  return known->second = seen.contains({arrival, true}) || !seen.contains({arrival, false});
}

}  // namespace kerncheck::ptx
