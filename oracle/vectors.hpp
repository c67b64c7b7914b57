#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "core/tensor.hpp"

/// Compiles a function for each width of vector, and lets the loader pick.
#define KERNCHECK_VECTORISED [[gnu::target_clones("avx512f", "avx2", "default")]]

// Pieces for loops that the compiler is to vectorise: they have no branch, and take no reference.

namespace kerncheck::oracle {

/// Elements that are handled together, so that they stay in the nearest cache.
inline constexpr int64_t kStripLength = 512;

/// Each gives `a` if either is NaN.
[[gnu::always_inline]] inline double lesser(double a, double b) { return b < a ? b : a; }
[[gnu::always_inline]] inline double greater(double a, double b) { return b > a ? b : a; }

/// The power of two at or below the size of a normal double.
[[gnu::always_inline]] inline double binade(double value) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) & uint64_t{0x7ff} << 52);
}

void read_values(const Tensor& tensor, int64_t first, int64_t count, double* into);
void subtract(double* from, const double* amounts, int64_t count);

}  // namespace kerncheck::oracle
