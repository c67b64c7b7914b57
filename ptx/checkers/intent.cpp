#include "ptx/checkers/intent.hpp"

#include <algorithm>

namespace kerncheck::ptx {
namespace {

// How many instructions may lie between a peek and its atomic.
constexpr size_t kReach = 64;

bool is_peek(const Program& program, const Instruction& load) {
  const size_t end = std::min(program.code.size(), load.pc + kReach);
  for (size_t pc = load.pc + 1; pc < end && program.code[pc].flow != Flow::barrier; ++pc) {
    const Instruction& op = program.code[pc];
    if (op.order.is_atomic && op.in[0].row == load.in[0].row &&
        op.in[0].is_constant == load.in[0].is_constant && op.offset == load.offset)
      return true;
  }
  return false;
}

}  // namespace

Intent::Intent(const Program& program) : acquires(program.code.size()), peeks(program.code.size()) {
  std::vector<bool> is_read(program.rows);
  for (const Instruction& op : program.code) {
    for (size_t i = 0; i < op.inputs; ++i) is_read[op.in[i].tag] = true;
    is_read[op.guard.tag] = true;
  }
  for (const Instruction& op : program.code) {
    if (op.flow != Flow::effect || op.outputs == 0) continue;
    peeks[op.pc] = !op.order.strong && is_peek(program, op);
    acquires[op.pc] = op.order.strong && op.polls &&
                      std::any_of(op.out.begin(), op.out.begin() + op.outputs,
                                  [&](Arg arg) { return is_read[arg.tag]; });
    any_acquires |= acquires[op.pc];
  }
}

}  // namespace kerncheck::ptx
