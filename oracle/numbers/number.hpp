#pragma once

// What the oracle's number types have in common. The rules are templates over a type N, which is
// Strip (64 elements at once), Ball (one element, with a bound on its error) or MpfrNumber (one
// element, precisely). Each has the four arithmetic operators, construction from a double, and
// these functions:
//
//   min, max, abs, less   as usual
//   stretched(x, by)      x + |x| by
//   apply(function, x)    an elementary function, for x inside its domain
//   nearest(x)            a Plain<N> close to x
//   is_exactly(x, d)      whether x is known to equal d, which is plain
//   rounded(x, format)    x rounded to nearest
//   dot(a, b, count)      a DotProduct of the first elements of two PackedNumbers lists
//   known_exact(x)        x, given that a double holds it exactly
//
// Only the two types for one element have these:
//
//   roundings(x, format)  the least and the greatest that `rounded` could be, as doubles
//   floor(x)              the whole number at or below x
//
// A comparison of strips may hold in some lanes and not in others. So a rule that is to work on
// strips tests a comparison with `everywhere` or `anywhere`, or picks by it with `select`. For one
// element those are an ordinary `if`.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/numeric/float_format.hpp"

namespace kerncheck::oracle {

/// The elementary functions that `apply` computes.
enum class Function : uint8_t { exp, expm1, log, log1p, sin, cos, tanh, erf, sqrt, erfc };

/// The function in float64, by the C library.
double apply_plainly(Function function, double x);

template <class N>
inline constexpr bool kIsStrip = false;

/// A double for each element that an N stands for.
template <class N>
using Plain = std::conditional_t<kIsStrip<N>, N, double>;

inline bool everywhere(bool holds) { return holds; }
inline bool anywhere(bool holds) { return holds; }
template <class T>
T select(bool holds, T a, T b) {
  return holds ? std::move(a) : std::move(b);
}

// The same functions of a plain double.
inline double min(double a, double b) { return std::min(a, b); }
inline double max(double a, double b) { return std::max(a, b); }
inline double abs(double a) { return std::abs(a); }
inline double nearest(double a) { return a; }
inline bool less(double a, double b) { return a < b; }
inline bool is_exactly(double a, double b) { return a == b; }
inline double rounded(double a, const FloatFormat& format) { return format.round(a); }

template <class N>
N stretched(const N& x, const Plain<N>& by) {
  return x + abs(x) * N(by);
}

/// The power of two at or below the size of a normal double.
[[gnu::always_inline]] inline double binade(double value) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) & uint64_t{0x7ff} << 52);
}

/// The largest power of two of which a value is a whole multiple, which for zero is infinite.
[[gnu::always_inline]] inline double lowest_bit(double value) {
  const double size = std::abs(value);
  const auto bits = std::bit_cast<uint64_t>(size);
  const double rest = std::bit_cast<double>(bits & (bits - 1));
  return size - (size == binade(size) ? 0 : rest) + (size == 0 ? HUGE_VAL : 0);
}

/// The result of `dot`: the sum of the products, and the sum of their absolute values.
template <class N>
struct DotProduct {
  N sum{0};
  N magnitudes{0};
  Plain<N> terms = 0;  ///< The products that are not zero.
};

/// A list of numbers in the form that `dot` reads. Ball has a more compact specialisation.
template <class N>
struct PackedNumbers {
  std::vector<N> items;

  void reserve(size_t count) { items.reserve(count); }
  void push_back(N item) { items.push_back(std::move(item)); }
};

/// The least and the greatest value that a number could round to, given its own error.
struct RoundedBounds {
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
