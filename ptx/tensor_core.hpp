#pragma once

#include <array>

#include "core/float_format.hpp"
#include "ptx/launch.hpp"

namespace kerncheck::ptx {

/// The operands of one matrix instruction, row-major. `b` has k rows.
struct Matrices {
  static constexpr size_t kMaxElements = 4096;

  int m, n, k;
  std::array<double, kMaxElements> a, b;
  std::array<double, 256> c;  ///< It becomes the result.
};

/// The formats of a, b, c and the result.
using Formats = std::array<const FloatFormat*, 4>;

/// c += a b, bit for bit as the device does it, for operands narrower than f64. Throws Unsupported
/// for a format that it does not have.
void multiply_add(Matrices& matrices, const Formats& formats, TensorCores device);

}  // namespace kerncheck::ptx
