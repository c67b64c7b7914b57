#include "ptx/decode/decoded_kernel.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace kerncheck::ptx {

uint64_t function_address(const std::string& name) {
  return uint64_t{0xfffffe} << 40 | stable_hash(name) >> 28 << 4;
}

bool DecodedKernel::has_state() const {
  return std::ranges::count(symbols, Space::global, &Symbol::space) > 0;
}

std::vector<bool> DecodedKernel::results_used() const {
  std::vector<bool> is_read(rows), is_used(code.size());
  for (const Instruction& op : code) {
    for (size_t i = 0; i < op.inputs; ++i) is_read[op.in[i].shadow_row] = true;
    is_read[op.guard.shadow_row] = true;
  }
  for (const Instruction& op : code) {
    is_used[op.pc] = std::any_of(op.out.begin(), op.out.begin() + op.outputs,
                                 [&](Arg arg) { return is_read[arg.shadow_row]; });
  }
  return is_used;
}

std::vector<bool> DecodedKernel::reachable_from(uint32_t start) const {
  std::vector<bool> seen(code.size());
  for (std::vector open{start}; !open.empty();) {
    const Instruction& op = code[open.back()];
    open.pop_back();
    if (seen[op.pc]) continue;
    seen[op.pc] = true;
    if (op.flow == Flow::branch) open.push_back(op.target);
    if (op.guarded || (op.flow != Flow::branch && op.flow != Flow::exit)) open.push_back(op.pc + 1);
  }
  return seen;
}

}  // namespace kerncheck::ptx
