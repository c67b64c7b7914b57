#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ptx/parse/module.hpp"
#include "targets/arguments.hpp"
#include "targets/cuda/cuda_section.hpp"

namespace kerncheck::cuda {

using kerncheck::ParameterType;

/// A kernel as PTX, with the types of its entry's parameters, which the PTX alone does not tell.
struct CompiledKernel {
  std::string ptx;
  ptx::Module module;
  std::string entry;
  std::vector<ParameterType> parameters;
  std::vector<std::string> library_folders;  ///< Folders whose source lines are not the user's.
  std::string arch;              ///< The architecture to whose limits its launches are held.
  std::optional<int> registers;  ///< Of each thread, if ptxas has assembled it.
  std::string address;           ///< For a .cu source: a C++ expression for the kernel's address.
  std::set<uint64_t> inputs;     ///< See Compilation::inputs.
};

/// Compiles the section's kernel with `folder` as the working directory, or parses its PTX. Throws
/// InputError for an error from nvcc or ptxas, or a kernel that is not there.
CompiledKernel compile_kernel(const CudaSection& cuda, const std::filesystem::path& folder);

}  // namespace kerncheck::cuda
