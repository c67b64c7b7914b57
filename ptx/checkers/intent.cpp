#include "ptx/checkers/intent.hpp"

#include <algorithm>
#include <utility>

namespace kerncheck::ptx {
namespace {

// How many instructions may lie between a peek and its atomic.
constexpr size_t kReach = 64;

bool has_same_address(const Instruction& a, const Instruction& b) {
  return a.in[0].row == b.in[0].row && a.in[0].is_constant == b.in[0].is_constant &&
         a.offset == b.offset;
}

bool is_peek(const Program& program, const Instruction& load) {
  const size_t end = std::min(program.code.size(), load.pc + kReach);
  for (size_t pc = load.pc + 1; pc < end && program.code[pc].flow != Flow::barrier; ++pc) {
    const Instruction& op = program.code[pc];
    if (op.order.is_atomic && has_same_address(op, load)) return true;
  }
  return false;
}

// By tag: whether a register may hold something computed from a butterfly shuffle.
std::vector<bool> find_totals(const Program& program) {
  std::vector<bool> totals(program.rows);
  for (bool grows = true; std::exchange(grows, false);) {
    for (const Instruction& op : program.code) {
      const bool passes =
          op.flow == Flow::compute && std::any_of(op.in.begin(), op.in.begin() + op.inputs,
                                                  [&](Arg arg) { return totals[arg.tag]; });
      for (size_t i = 0; (op.mirrors || passes) && i < op.outputs; ++i) {
        grows |= !totals[op.out[i].tag];
        totals[op.out[i].tag] = true;
      }
    }
  }
  return totals;
}

}  // namespace

Intent::Intent(const Program& program)
    : acquires(program.code.size()),
      peeks(program.code.size()),
      unlocks(program.code.size()),
      stores_total(program.code.size()) {
  const std::vector<bool> is_used = program.results_used();
  const std::vector<bool> totals = find_totals(program);
  std::vector<const Instruction*> locks;
  for (const Instruction& op : program.code) {
    if (op.flow != Flow::effect) continue;
    if (op.outputs == 0) {
      stores_total[op.pc] =
          op.inputs > 1 && std::all_of(op.in.begin() + 1, op.in.begin() + op.inputs,
                                       [&](Arg arg) { return totals[arg.tag]; });
      unlocks[op.pc] = op.inputs == 2 && std::ranges::any_of(locks, [&](const Instruction* lock) {
                         return has_same_address(*lock, op);
                       });
      continue;
    }
    peeks[op.pc] = !op.order.strong && is_peek(program, op);
    acquires[op.pc] = op.order.strong && op.polls && is_used[op.pc];
    any_acquires |= acquires[op.pc];
    if (op.order.swaps && acquires[op.pc]) locks.push_back(&op);
  }
}

}  // namespace kerncheck::ptx
