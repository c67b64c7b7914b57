#pragma once

#include "targets/cuda/kernel.hpp"
#include "targets/python/interpreter.hpp"
#include "targets/triton/triton_section.hpp"

namespace kerncheck::triton {

/// The section's `@triton.jit` function, compiled for each case as a real launch would have it.
/// Throws InputError if it is not there, or its arguments do not match.
std::shared_ptr<cuda::KernelSource> open(const TritonSection& section, const TargetFile& file,
                                         std::shared_ptr<python::Interpreter> interpreter);

/// The launch of a case, as python::write_script takes it.
nlohmann::json describe_launch(const TritonSection& section, const TargetFile& file,
                               const Case& test, std::shared_ptr<python::Interpreter> interpreter);

}  // namespace kerncheck::triton
