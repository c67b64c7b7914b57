#pragma once

// What a tensor core may lose in a matrix product, beyond ordinary rounding.

#include <array>

#include "oracle/intervals/node_types.hpp"

namespace kerncheck::oracle {

/// An H100 keeps 13 bits of each term when it adds fp8 products, and cuts the sum as well.
inline constexpr FloatFormat kFp8Accumulator{8, 11};

/// How precisely a tensor core must add up one product, given the formats of the nodes `left` and
/// `right` that it multiplies.
struct TensorCoreModel {
  std::array<double, 2> least{};  ///< The smallest normal value of each; zero for f32 and integers.
  const FloatFormat* accumulator = nullptr;  ///< If it may be narrower than f32.
  double unit = 0;                           ///< Each term is cut to this share of the largest.

  TensorCoreModel(const BoundGraph& bound, size_t left, size_t right, const ErrorModel& model) {
    if (model.unit == 0) return;
    bool all_bytes = true;
    for (size_t side = 0; side < least.size(); ++side) {
      const FloatFormat* format = narrowest_input(bound, side == 0 ? left : right);
      least[side] = format ? format->min_normal() : 0;
      all_bytes &= format && format->exponent_bits + format->mantissa_bits < 8;
    }
    if (all_bytes && model.reorders) accumulator = &kFp8Accumulator;
    unit = accumulator ? accumulator->ulp(1) / 4 : model.inner_unit;
  }
};

}  // namespace kerncheck::oracle
