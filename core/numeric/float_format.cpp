#include "core/numeric/float_format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace kerncheck {
namespace {

using Specials = FloatFormat::Specials;

bool rounds_outward(Rounding mode, bool negative) {
  return mode == (negative ? Rounding::down : Rounding::up);
}

// `significand >> shift`, rounded.
uint64_t shift_rounding(uint64_t significand, int shift, Rounding mode, bool negative) {
  shift = std::min(shift, 60);
  const uint64_t unit = uint64_t{1} << shift;
  uint64_t nudge = rounds_outward(mode, negative) ? unit - 1 : 0;
  if (mode == Rounding::nearest_away) nudge = unit / 2;
  if (mode == Rounding::nearest_even) nudge = unit / 2 - 1 + ((significand >> shift) & 1);
  return (significand + nudge) >> shift;
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

}  // namespace

uint64_t FloatFormat::max_finite_bits() const {
  if (specials == Specials::ieee) return sign_bit() - (uint64_t{1} << mantissa_bits) - 1;
  return sign_bit() - (specials == Specials::nan_only ? 2 : 1);
}

double FloatFormat::ulp(double value) const {
  const int exponent = static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023;
  return power_of_two(std::max(exponent, 1 - bias())) * power_of_two(-mantissa_bits);
}

double FloatFormat::decode(uint64_t bits) const {
  if (*this == kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (*this == kF64) return std::bit_cast<double>(bits);
  const uint64_t magnitude = bits & (sign_bit() - 1);
  const uint64_t hidden = uint64_t{1} << mantissa_bits;
  const uint64_t mantissa = magnitude & (hidden - 1);
  const int exponent = static_cast<int>(magnitude >> mantissa_bits);
  double value = static_cast<double>(static_cast<int64_t>(mantissa | (exponent ? hidden : 0))) *
                 power_of_two(std::max(exponent, 1) - bias() - mantissa_bits);
  if (magnitude > max_finite_bits()) {
    value = mantissa == 0 ? std::numeric_limits<double>::infinity()
                          : std::numeric_limits<double>::quiet_NaN();
  }
  return bits & sign_bit() ? -value : value;
}

uint64_t FloatFormat::encode(double value, Rounding mode) const {
  const auto bits = std::bit_cast<uint64_t>(value);
  if (*this == kF64) return bits;
  if (std::isnan(value)) return sign_bit() - 1;
  const bool negative = std::signbit(value);
  const int biased = static_cast<int>(bits >> 52) & 0x7ff;
  const uint64_t hidden = uint64_t{1} << 52;
  const uint64_t significand = (bits & (hidden - 1)) | (biased ? hidden : 0);
  const int exponent = biased - 1023 + bias();

  // The hidden bit, and any carry out of the mantissa, add themselves to the exponent field.
  const int shift = 52 - mantissa_bits + std::max(1 - exponent, 0);
  uint64_t magnitude = (static_cast<uint64_t>(std::max(exponent - 1, 0)) << mantissa_bits) +
                       shift_rounding(significand, shift, mode, negative);
  if (const uint64_t largest = max_finite_bits(); magnitude > largest) {
    const bool outward = mode == Rounding::nearest_even || mode == Rounding::nearest_away ||
                         rounds_outward(mode, negative) || std::isinf(value);
    magnitude = largest + (outward && specials != Specials::none ? 1 : 0);
  }
  return magnitude | (negative ? sign_bit() : 0);
}

double FloatFormat::round(double value, Rounding mode) const {
  if (*this == kF32 && mode == Rounding::nearest_even) return static_cast<float>(value);
  return decode(encode(value, mode));
}

double round_to_odd(double head, double tail) {
  if (tail == 0 || !std::isfinite(head) || (std::bit_cast<uint64_t>(head) & 1)) return head;
  return std::nextafter(head, std::copysign(std::numeric_limits<double>::infinity(), tail));
}

}  // namespace kerncheck
