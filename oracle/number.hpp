#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "core/float_format.hpp"

namespace kerncheck::oracle {

// The rules are written once, over a number type: Ball for speed, or Big for the truth. Each has
// + - * /, construction from a double, and these functions:
//
//   min, max, abs, less   as usual
//   apply(function, x)    an elementary function, for x inside its domain
//   nearest(x)            a double close to x
//   is_exactly(x, d)      whether x is known to equal the double d
//   rounded(x, format)    x rounded to nearest
//   roundings(x, format)  the least and the greatest that `rounded` could be, as doubles
//   floor(x)              the whole number at or below x
//   dot(a, b, count)      a Dot of the first elements of two Packed lists
//   known_exact(x)        x, given that a double holds it exactly

enum class Function : uint8_t { exp, expm1, log, log1p, sin, cos, tanh, erf, sqrt, erfc };

template <class N>
struct Dot {
  N sum{0};
  N magnitudes{0};
  int64_t terms = 0;  ///< The products that are not zero.
};

/// Numbers laid out for dot products.
template <class N>
struct Packed {
  std::vector<N> items;

  void reserve(size_t count) { items.reserve(count); }
  void push_back(N item) { items.push_back(std::move(item)); }
};

struct Span {
  double low;
  double high;
};

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Rounds the end of an interval. Overflow gives an infinity even where the format has only NaN.
inline double round_end(double value, const FloatFormat& format) {
  const double result = format.round(value);
  return std::isnan(result) && !std::isnan(value) ? std::copysign(kInfinity, value) : result;
}

}  // namespace kerncheck::oracle
