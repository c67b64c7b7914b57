#pragma once

#include "targets/cuda/kernel.hpp"
#include "targets/python/interpreter.hpp"

namespace kerncheck::triton {

/// The file's `@triton.jit` function, compiled for each case as a real launch would have it. Throws
/// InputError if it is not there, or its arguments do not match.
std::shared_ptr<cuda::KernelSource> open(const TargetFile& file,
                                         std::shared_ptr<python::Interpreter> interpreter);

}  // namespace kerncheck::triton
