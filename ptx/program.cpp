#include "ptx/program.hpp"

#include <algorithm>

namespace kerncheck::ptx {

std::vector<bool> Program::results_used() const {
  std::vector<bool> is_read(rows), is_used(code.size());
  for (const Instruction& op : code) {
    for (size_t i = 0; i < op.inputs; ++i) is_read[op.in[i].tag] = true;
    is_read[op.guard.tag] = true;
  }
  for (const Instruction& op : code) {
    is_used[op.pc] = std::any_of(op.out.begin(), op.out.begin() + op.outputs,
                                 [&](Arg arg) { return is_read[arg.tag]; });
  }
  return is_used;
}

}  // namespace kerncheck::ptx
