#pragma once

#include <array>

#include "core/numeric/float_format.hpp"
#include "ptx/device/launch.hpp"

namespace kerncheck::ptx {

/// The operands of one matrix instruction, gathered from a warp's registers as row-major doubles.
/// `a` is m by k, `b` is k by n, and `c` is m by n.
struct Matrices {
  static constexpr size_t kMaxElements = 4096;

  int m, n, k;
  std::array<double, kMaxElements> a, b;
  std::array<double, 256> c;  ///< It becomes the result.
};

/// The number formats of a, b, c and the result of a matrix product.
using Formats = std::array<const FloatFormat*, 4>;

/// How a tensor core adds: so many products at a time, with so many bits kept below the largest
/// exponent among the terms, and so many in the sum.
struct TensorCoreStep {
  int products, aligned_bits, result_bits;
};

/// The same operands in f32, for a product whose sums are in f32.
struct FloatMatrices {
  static constexpr size_t kMaxElements = 512;
  int m, n, k;
  std::array<float, kMaxElements> a, b;
  std::array<float, 256> c;
};

/// How a device adds products of these operands. Throws Unsupported if it has no such products.
[[gnu::noinline]] TensorCoreStep step_of(const FloatFormat& operands, TensorCores device);

/// As the next function, in vectors of f32 and integers, and with the same bits. Returns false,
/// having done nothing, if an operand is so large or so small that f32 might not be exact.
[[gnu::noinline]] bool multiply_add_quickly(FloatMatrices& matrices, const FloatFormat& operands,
                                            const TensorCoreStep& step);

/// c += a b for f64, which is a chain of fused multiply-adds, and for integers, which are exact in
/// that too. For single bits it may count the pairs that differ instead.
void multiply_add_plainly(Matrices& x, bool counts_differences);

/// c += a b, in steps of this kind.
void multiply_add(Matrices& matrices, const Formats& formats, const TensorCoreStep& step);

/// c += a b, bit for bit as the device's `mma` does it, for operands narrower than f64. Throws
/// Unsupported for a format that it does not have.
void multiply_add(Matrices& matrices, const Formats& formats, TensorCores device);

}  // namespace kerncheck::ptx
