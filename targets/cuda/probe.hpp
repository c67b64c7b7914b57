#pragma once

// The user's file is compiled through a probe that includes it unchanged. The probe names the
// kernel, which instantiates a template, and leaves the kernel's mangled name and parameter types
// in the PTX. So nothing here parses C++.

#include <string>
#include <vector>

#include "ptx/parse/module.hpp"
#include "targets/arguments.hpp"

namespace kerncheck::cuda {

/// How the probe takes apart a struct for which `args` has a list.
enum class StructProbe : uint8_t {
  bindings,  ///< With a structured binding. That takes no struct with fields in a base and its own
             ///< too.
  braces,    ///< By initialising it from a list. That takes no struct with a constructor.
};

/// The names under which nvcc reports errors in the kernel's name, and in the lists of `args`.
inline constexpr std::string_view kKernelLabel = "kerncheck-kernel", kArgsLabel = "kerncheck-args";
/// The variable that holds the kernel's address.
inline constexpr std::string_view kEntryVariable = "kerncheck_entry";

/// `address` is a C++ expression for the kernel's address.
std::string write_probe(const std::string& include_line, const std::string& address,
                        const std::vector<SyntaxNode>& args, StructProbe how);

/// The mangled name of the function that a compiled probe points at. Empty if there is none.
std::string read_entry(const ptx::Module& module);
std::vector<ParameterType> read_parameters(const ptx::Module& module,
                                           const std::vector<SyntaxNode>& args, StructProbe how);

}  // namespace kerncheck::cuda
