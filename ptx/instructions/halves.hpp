#pragma once

// Conversions between f32 and the 16-bit floats, with no branches, so that loops over lanes are
// vectorised. They give the same bits as FloatFormat, and tests/ptx/fast_paths_test.cpp shows that.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/numeric/float_format.hpp"

namespace kerncheck::ptx {

/// Which of the two 16-bit formats is meant.
enum class Half : uint8_t { f16, bf16 };

/// The value of the low 16 bits.
template <Half kHalf>
float widen(uint32_t bits) {
  if (kHalf == Half::bf16) return std::bit_cast<float>(bits << 16);
  const uint32_t magnitude = bits & 0x7fff;
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224U << 23 : 112U << 23);
  const auto subnormal =
      std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000) << 16);
}

/// Rounds to nearest, with ties to even.
template <Half kHalf>
uint32_t narrow(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  if (kHalf == Half::f16) {
    const uint32_t normal =
        std::min((magnitude - (112U << 23) + 0xfff + (bits >> 13 & 1)) >> 13, 0x7c00U);
    // Adding a half leaves the value in the last bits, rounded to a multiple of 2^-24.
    const uint32_t subnormal =
        std::bit_cast<uint32_t>(std::abs(value) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
    rounded = (magnitude < 113U << 23 ? subnormal : normal) | (bits >> 16 & 0x8000);
  }
  return magnitude > 0x7f800000 ? 0x7fff : rounded;
}

/// `a * b + c` for 16-bit operands, rounded to odd, so that narrowing it rounds only once.
inline float fused_to_odd(float a, float b, float c) {
  const double product = static_cast<double>(a) * b, sum = product + c;
  const auto head = static_cast<float>(sum);
  const double tail = (sum - head) + sum_error(product, c);
  const auto bits = std::bit_cast<uint32_t>(head);
  const uint32_t toward_zero = bits - (tail * head < 0 ? 1 : 0);
  return std::bit_cast<float>(std::abs(tail) > 0 && std::abs(head) < HUGE_VALF ? toward_zero | 1
                                                                               : bits);
}

}  // namespace kerncheck::ptx
