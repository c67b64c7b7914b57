#pragma once

// Ball arithmetic in float64: the fast number type of the oracle. It has the operations that
// oracle/numbers/number.hpp lists.

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "core/numeric/float_format.hpp"
#include "oracle/numbers/number.hpp"

namespace kerncheck::oracle {

/// Thrown when a Ball's error is too large to decide a comparison or a rounding. The oracle then
/// asks again in MPFR.
struct Undecided {};

/// A real number that is known to lie within `error` of `value`. Each operation adds its own
/// rounding to `error`. That is the oracle's own uncertainty, and has nothing to do with the
/// kernel's error.
struct Ball {
  double value = 0;
  double error = 0;

  Ball() = default;
  Ball(double exact) : value(exact) {}  // NOLINT(google-explicit-constructor): rules mix the two.
  Ball(double near, double bound) : value(near), error(bound) {}
};

// The bounds are themselves rounded. This factor, and the floor for underflow, keep them bounds.
inline constexpr double kGrow = 1 + 0x1p-40;
inline constexpr double kFloor = 0x1p-1000;

inline Ball operator-(Ball a) { return {-a.value, a.error}; }

[[gnu::always_inline]] inline Ball operator+(Ball a, Ball b) {
  return {a.value + b.value, (a.error + b.error + std::abs(sum_error(a.value, b.value))) * kGrow};
}

inline Ball operator-(Ball a, Ball b) { return a + -b; }

inline bool is_exactly(Ball a, double value) { return a.error == 0 && a.value == value; }

[[gnu::always_inline]] inline Ball operator*(Ball a, Ball b) {
  const double product = a.value * b.value;
  if (is_exactly(a, 0) || is_exactly(b, 0)) return 0.0;
  const auto spare_bits = [](double x) {
    return std::countr_zero(std::bit_cast<uint64_t>(x) | uint64_t{1} << 52);
  };
  const bool fits = spare_bits(a.value) + spare_bits(b.value) >= 53;
  if (fits && a.error + b.error == 0 && std::abs(product) > kFloor) return product;
  const double carried = std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error;
  return {product, (carried + std::abs(product) * 0x1p-53) * kGrow + kFloor};
}

inline Ball operator/(Ball a, Ball b) {
  const double least = std::abs(b.value) - b.error;
  if (!(least > 0)) throw Undecided{};
  const double quotient = a.value / b.value;
  if (a.error + b.error == 0 && is_exactly(Ball(quotient) * b, a.value)) return quotient;
  const double carried = (a.error + std::abs(quotient) * b.error) / least;
  return {quotient, (carried + std::abs(quotient) * 0x1p-53) * kGrow + kFloor};
}

inline Ball abs(Ball a) { return {std::abs(a.value), a.error}; }

[[gnu::always_inline]] inline Ball min(Ball a, Ball b) {
  if (b.value < a.value) std::swap(a, b);
  const bool overlap = b.value - a.value < (a.error + b.error) * kGrow;
  return {a.value, overlap ? std::max(a.error, b.error) : a.error};
}

[[gnu::always_inline]] inline Ball max(Ball a, Ball b) { return -min(-a, -b); }

[[gnu::always_inline]] inline bool less(Ball a, Ball b) {
  const double doubt = a.error + b.error;
  if (doubt != 0 && !(std::abs(a.value - b.value) > doubt * kGrow)) throw Undecided{};
  return a.value < b.value;
}

inline double nearest(Ball a) { return a.value; }
inline Ball known_exact(Ball a) { return a.value; }

inline RoundedBounds roundings(Ball a, const FloatFormat& format) {
  if (a.error == 0) {
    const double only = round_end(a.value, format);
    return {only, only};
  }
  const double reach = a.error + std::abs(a.value) * 0x1p-52;
  if (!std::isfinite(reach)) throw Undecided{};
  return {round_end(a.value - reach, format), round_end(a.value + reach, format)};
}

inline Ball rounded(Ball a, const FloatFormat& format) {
  const auto [low, high] = roundings(a, format);
  if (low == high) return low;
  if (!std::isfinite(high - low)) throw Undecided{};
  return {low + (high - low) / 2, high - low};
}

Ball apply(Function function, Ball x);

inline Ball floor(Ball a) {
  const double whole = std::floor(a.value);
  const double room = std::min(a.value - whole, whole + 1 - a.value);
  if (a.error != 0 && !(room > a.error * kGrow)) throw Undecided{};
  return whole;
}

/// Balls stored for dot products. One pair of error bounds serves all items, so that the inner loop
/// reads only plain doubles.
template <>
struct PackedNumbers<Ball> {
  std::vector<double> items;
  double relative = 0, absolute = 0;  ///< Each item's error is within one of these.
  double magnitudes = 0;

  void reserve(size_t count) { items.reserve(count); }
  void push_back(Ball item) {
    const double size = std::abs(item.value);
    items.push_back(item.value);
    magnitudes += size;
    if (item.error <= relative * size) return;
    if (item.error < 0x1p-36 * size) {
      relative = item.error / size;
    } else {
      absolute = std::max(absolute, item.error);
    }
  }
};

DotProduct<Ball> dot(const PackedNumbers<Ball>& a, const PackedNumbers<Ball>& b, size_t count);

}  // namespace kerncheck::oracle
