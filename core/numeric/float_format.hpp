#pragma once

// Floating-point formats in software, from 4 to 64 bits, with correct rounding in every mode.

#include <cstdint>

namespace kerncheck {

/// The rounding modes of IEEE 754. `down` and `up` round towards -inf and +inf.
enum class Rounding : uint8_t { nearest_even, nearest_away, toward_zero, down, up };

/// A binary floating-point format no wider than a double, so that a double holds each of its values
/// exactly.
struct FloatFormat {
  /// Which bit patterns are not finite numbers.
  enum class Specials : uint8_t {
    ieee,      ///< Infinities and NaNs.
    nan_only,  ///< The all-ones magnitude is NaN, and overflow gives it.
    none,      ///< Every pattern is a number, and overflow saturates.
  };

  int exponent_bits = 0;
  int mantissa_bits = 0;
  Specials specials = Specials::ieee;

  [[nodiscard]] constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] constexpr uint64_t sign_bit() const {
    return uint64_t{1} << (exponent_bits + mantissa_bits);
  }
  [[nodiscard]] uint64_t max_finite_bits() const;
  [[nodiscard]] double max_finite() const { return decode(max_finite_bits()); }
  [[nodiscard]] double min_normal() const { return decode(uint64_t{1} << mantissa_bits); }

  /// The distance between the format's values around a finite one.
  [[nodiscard]] double ulp(double value) const;

  [[nodiscard]] double decode(uint64_t bits) const;
  /// Rounds once, from the double itself.
  [[nodiscard]] uint64_t encode(double value, Rounding mode = Rounding::nearest_even) const;
  [[nodiscard]] double round(double value, Rounding mode = Rounding::nearest_even) const;

  bool operator==(const FloatFormat&) const = default;
};

inline constexpr FloatFormat kF64{11, 52};
inline constexpr FloatFormat kF32{8, 23};
inline constexpr FloatFormat kTf32{8, 10};
inline constexpr FloatFormat kF16{5, 10};
inline constexpr FloatFormat kBf16{8, 7};
inline constexpr FloatFormat kF8E4M3{4, 3, FloatFormat::Specials::nan_only};
inline constexpr FloatFormat kF8E5M2{5, 2};
inline constexpr FloatFormat kF4E2M1{2, 1, FloatFormat::Specials::none};

/// `head + tail` rounded to odd, given that `head` is a double next to that sum. Rounding the
/// result to 51 bits or fewer equals rounding the sum itself. Only the sign of `tail` matters.
double round_to_odd(double head, double tail);

/// The exact error of the rounded sum `a + b`.
inline double sum_error(double a, double b) {
  const double sum = a + b;
  const double from_b = sum - a;
  return (a - (sum - from_b)) + (b - from_b);
}

}  // namespace kerncheck
