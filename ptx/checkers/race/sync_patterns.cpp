// Finds the idioms of SyncPatterns by looking at a kernel's instructions.

#include "ptx/checkers/race/sync_patterns.hpp"

#include <algorithm>
#include <utility>

namespace kerncheck::ptx {
namespace {

// How many instructions may lie between a peek and its atomic.
constexpr size_t kMaxPeekDistance = 64;

bool has_same_address(const Instruction& a, const Instruction& b) {
  return a.in[0].row == b.in[0].row && a.in[0].shadow_row == b.in[0].shadow_row &&
         a.offset == b.offset;
}

bool is_peek(const DecodedKernel& kernel, const Instruction& load) {
  const size_t end = std::min(kernel.code.size(), load.pc + kMaxPeekDistance);
  for (size_t pc = load.pc + 1; pc < end && kernel.code[pc].flow != Flow::barrier; ++pc) {
    const Instruction& op = kernel.code[pc];
    if (op.order.is_atomic && has_same_address(op, load)) return true;
  }
  return false;
}

// By row: whether a register may hold something computed from a butterfly shuffle.
std::vector<bool> find_totals(const DecodedKernel& kernel) {
  std::vector<bool> totals(kernel.rows);
  for (bool grows = true; std::exchange(grows, false);) {
    for (const Instruction& op : kernel.code) {
      const bool passes =
          op.flow == Flow::compute && std::any_of(op.in.begin(), op.in.begin() + op.inputs,
                                                  [&](Arg arg) { return totals[arg.shadow_row]; });
      for (size_t i = 0; (op.is_butterfly || passes) && i < op.outputs; ++i) {
        grows |= !totals[op.out[i].shadow_row];
        totals[op.out[i].shadow_row] = true;
      }
    }
  }
  return totals;
}

// By row: whether a register may hold something that depends on a value in global memory. Such a
// value may pass through shared memory, as Triton's do when they change layout.
std::vector<bool> find_loaded(const DecodedKernel& kernel) {
  std::vector<bool> loaded(kernel.rows);
  for (bool grows = true; std::exchange(grows, false);) {
    for (const Instruction& op : kernel.code) {
      const bool passes =
          op.flow == Flow::effect || std::any_of(op.in.begin(), op.in.begin() + op.inputs,
                                                 [&](Arg arg) { return loaded[arg.shadow_row]; });
      for (size_t i = 0; passes && i < op.outputs; ++i) {
        grows |= !loaded[op.out[i].shadow_row];
        loaded[op.out[i].shadow_row] = true;
      }
    }
  }
  return loaded;
}

}  // namespace

SyncPatterns::SyncPatterns(const DecodedKernel& kernel)
    : acquires(kernel.code.size()),
      peeks(kernel.code.size()),
      sets_flag(kernel.code.size()),
      stores_total(kernel.code.size()),
      scatters(kernel.code.size()) {
  const std::vector<bool> loaded = find_loaded(kernel);
  const std::vector<bool> is_used = kernel.results_used();
  const std::vector<bool> totals = find_totals(kernel);
  std::vector<const Instruction*> locks;
  for (const Instruction& op : kernel.code) {
    if (op.flow != Flow::effect) continue;
    if (op.outputs == 0) {
      scatters[op.pc] = op.space == Space::global && loaded[op.in[0].shadow_row];
      stores_total[op.pc] =
          op.inputs > 1 && std::all_of(op.in.begin() + 1, op.in.begin() + op.inputs,
                                       [&](Arg arg) { return totals[arg.shadow_row]; });
      sets_flag[op.pc] = op.inputs == 2 && std::ranges::any_of(locks, [&](const Instruction* lock) {
                           return has_same_address(*lock, op);
                         });
      continue;
    }
    peeks[op.pc] = !op.order.strong && is_peek(kernel, op);
    acquires[op.pc] = op.order.strong && op.polls && is_used[op.pc];
    any_acquires |= acquires[op.pc];
    if (op.order.swaps && acquires[op.pc]) locks.push_back(&op);
  }
  const bool polls_flags = std::ranges::any_of(kernel.code, [&](const Instruction& op) {
    return acquires[op.pc] && op.space == Space::global && !op.order.is_atomic;
  });
  for (const Instruction& op : kernel.code)
    sets_flag[op.pc] = sets_flag[op.pc] || (polls_flags && op.stores_past_cache && op.inputs == 2);
}

}  // namespace kerncheck::ptx
