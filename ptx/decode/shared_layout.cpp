// The part of KernelBuilder that lays out shared memory as ptxas does: the variables that the
// kernel uses, each at the next multiple of its declared alignment, in the order of their
// declarations, the kernel's own before the module's. Dynamic shared memory comes last.

#include <algorithm>
#include <set>

#include "ptx/decode/kernel_builder.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int64_t kLeastDynamicAlignment = 16;

// The names that a function and its callees use, and the shared variables that they declare.
struct NamesUsed {
  std::set<std::string> names;
  std::vector<const Variable*> declared;

  NamesUsed(const Module& module, const Function& kernel) {
    std::vector functions{&kernel};
    const std::function<void(const Operand&)> note = [&](const Operand& operand) {
      std::ranges::for_each(operand.items, note);
      if (operand.text.empty() || !names.insert(operand.text).second) return;
      if (const auto callee = module.functions.find(operand.text); callee != module.functions.end())
        functions.push_back(&callee->second);
    };
    // A call through a pointer may reach any function whose address a variable holds.
    for (const Variable& variable : module.variables) std::ranges::for_each(variable.initial, note);
    for (size_t done = 0; done < functions.size();) {
      for (const Statement& statement : functions[done++]->body) {
        if (statement.variable.space == Space::shared) declared.push_back(&statement.variable);
        std::ranges::for_each(statement.operands, note);
      }
    }
  }
};

}  // namespace

void KernelBuilder::lay_out_shared_memory(const Function& kernel) {
  NamesUsed used(module_, kernel);
  for (const Variable& variable : module_.variables) {
    if (variable.space == Space::shared) used.declared.push_back(&variable);
  }
  int64_t& end = kernel_.shared_bytes;
  if (used.names.contains(std::string(kReservedShared)))
    end = kernel_.reserved_shared_bytes = reserved_shared_.bytes();
  const auto align_end = [&](int64_t align) { end = (end + align - 1) / align * align; };
  int64_t dynamic_alignment = 1;
  for (const Variable* variable : used.declared) {
    if (!variable->type || !used.names.contains(variable->name)) continue;
    const int64_t align =
        variable->align > 0 ? variable->align : variable->type->bytes() * variable->vector_size;
    if (variable->is_extern) {
      dynamic_alignment = std::max({dynamic_alignment, align, kLeastDynamicAlignment});
      continue;
    }
    align_end(align);
    shared_offsets_[variable] = end;
    end += variable->bytes();
  }
  align_end(dynamic_alignment);
}

}  // namespace kerncheck::ptx
