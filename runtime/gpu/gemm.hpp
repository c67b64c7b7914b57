#pragma once

#include "core/numeric/dtype.hpp"
#include "runtime/gpu/memory.hpp"
#include "runtime/gpu/strided.hpp"

namespace kerncheck::runtime {

/// d = epilogue(alpha * a * b + beta * c + bias), as cuBLAS computes it, but on the host's BLAS and
/// in float64. Its accesses are checked as a kernel's are, and a result is undefined if any of its
/// terms is.
struct Gemm {
  /// Its sizes are rows and then columns, after any transposition.
  struct Matrix {
    Strided elements;
    DType dtype = DType::f32;
  };
  enum class Epilogue : uint8_t { none, relu, gelu };

  Matrix a, b, c, d;
  double alpha = 1, beta = 0;
  std::optional<Matrix> bias;
  Epilogue epilogue = Epilogue::none;

  void run(Memory& memory, const Stream& stream, const DoerPtr& doer) const;
};

}  // namespace kerncheck::runtime
