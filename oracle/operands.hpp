#pragma once

#include <array>

#include "oracle/route.hpp"

namespace kerncheck::oracle {

/// An H100 keeps 13 bits of each term when it adds fp8 products, and cuts the sum as well.
inline constexpr FloatFormat kFp8Accumulator{8, 11};

/// What the formats of a product's two operands let a tensor core do.
struct Operands {
  std::array<double, 2> least{};  ///< The smallest normal value of each; zero for f32 and integers.
  const FloatFormat* accumulator = nullptr;  ///< If it may be narrower than f32.
  double unit = 0;                           ///< What each term is cut to.

  Operands(const Problem& problem, size_t left, size_t right, const Arithmetic& rules) {
    if (rules.unit == 0) return;
    bool all_bytes = true;
    for (size_t side = 0; side < least.size(); ++side) {
      const FloatFormat* format = narrowest_input(problem, side == 0 ? left : right);
      least[side] = format ? format->min_normal() : 0;
      all_bytes &= format && format->exponent_bits + format->mantissa_bits < 8;
    }
    if (all_bytes && rules.reorders) accumulator = &kFp8Accumulator;
    unit = accumulator ? accumulator->ulp(1) / 4 : rules.inner_unit;
  }
};

}  // namespace kerncheck::oracle
