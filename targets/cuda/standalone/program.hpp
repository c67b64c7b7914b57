#pragma once

#include "targets/cuda/cuda_section.hpp"
#include "targets/kinds.hpp"

namespace kerncheck::cuda {

/// The text of a CUDA program, to be saved at `path`, that runs a finding's case on a GPU with no
/// kerncheck. It includes the kernel's source and harness.cuh, and exits 1 while the bug is there.
/// Throws InputError if the case is too large to write out.
std::string write_standalone(const CudaSection& section, const TargetFile& file,
                             const Finding& finding,
                             const std::function<ExpectedOutputs()>& expected,
                             const std::filesystem::path& path);

}  // namespace kerncheck::cuda
