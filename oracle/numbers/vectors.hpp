#pragma once

// Helpers for loops that the compiler should vectorise. The inline ones have no branches and take
// no references, since either would keep a loop scalar.

#include <cmath>
#include <cstdint>

#include "core/tensor/tensor.hpp"
#include "oracle/numbers/number.hpp"

/// Compiles a function for each width of vector, and lets the loader pick. Clang allows that only
/// for a function which nothing has called yet, and so compiles one width.
#ifdef __clang__
#define KERNCHECK_VECTORISED
#else
#define KERNCHECK_VECTORISED [[gnu::target_clones("avx512f", "avx2", "default")]]
#endif

namespace kerncheck::oracle {

/// Elements that are handled together, so that they stay in the nearest cache.
inline constexpr int64_t kBatchLength = 512;

/// Each gives `a` if either is NaN.
[[gnu::always_inline]] inline double lesser(double a, double b) { return b < a ? b : a; }
[[gnu::always_inline]] inline double greater(double a, double b) { return b > a ? b : a; }

/// Decodes `count` elements of a tensor, from position `first`, into doubles.
void read_values(const Tensor& tensor, int64_t first, int64_t count, double* into);
void subtract(double* from, const double* amounts, int64_t count);

}  // namespace kerncheck::oracle
