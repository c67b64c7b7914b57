#pragma once

// Four lanes of a Strip, as a number type of their own. Each operation gives what Strip's gives,
// but is inline, so that a chain of them stays in the processor's registers. It needs AVX2; see
// oracle/intervals/in_registers.hpp.

#include <immintrin.h>

#include "oracle/numbers/strip.hpp"

#define KERNCHECK_PART [[gnu::target("avx2")]] inline

namespace kerncheck::oracle {

/// Four doubles. As in a Strip, NaN marks an element that is left to the other number types.
struct StripPart {
  static constexpr int64_t kLanes = 4;

  __m256d lanes;

  // NOLINTBEGIN(google-explicit-constructor): rules mix parts and plain numbers.
  KERNCHECK_PART StripPart(double every = 0) : lanes(_mm256_set1_pd(every)) {}
  KERNCHECK_PART StripPart(const __m256d& values) : lanes(values) {}
  // NOLINTEND(google-explicit-constructor)
  // With the compiler's own, code built with and without AVX2 would pass a part in different ways.
  KERNCHECK_PART StripPart(const StripPart& other) : lanes(other.lanes) {}
  StripPart& operator=(const StripPart&) = default;
  ~StripPart() = default;
};

template <>
inline constexpr bool kIsStrip<StripPart> = true;

/// The outcome of comparing two parts: each lane has all its bits set, or none.
struct PartMask {
  StripPart bits;

  // NOLINTNEXTLINE(google-explicit-constructor): rules mix the two.
  KERNCHECK_PART PartMask(bool every)
      : bits(_mm256_castsi256_pd(_mm256_set1_epi64x(-int{every}))) {}
  KERNCHECK_PART explicit PartMask(const __m256d& lanes) : bits(lanes) {}
};

KERNCHECK_PART PartMask operator!(const PartMask& a) {
  return PartMask(_mm256_xor_pd(a.bits.lanes, PartMask(true).bits.lanes));
}
KERNCHECK_PART PartMask operator&&(const PartMask& a, const PartMask& b) {
  return PartMask(_mm256_and_pd(a.bits.lanes, b.bits.lanes));
}
KERNCHECK_PART PartMask operator||(const PartMask& a, const PartMask& b) {
  return PartMask(_mm256_or_pd(a.bits.lanes, b.bits.lanes));
}
KERNCHECK_PART bool everywhere(const PartMask& a) { return _mm256_movemask_pd(a.bits.lanes) == 15; }
KERNCHECK_PART bool anywhere(const PartMask& a) { return _mm256_movemask_pd(a.bits.lanes) != 0; }
KERNCHECK_PART PartMask less(const StripPart& a, const StripPart& b) {
  return PartMask(_mm256_cmp_pd(a.lanes, b.lanes, _CMP_LT_OQ));
}
KERNCHECK_PART PartMask is_exactly(const StripPart& a, const StripPart& b) {
  return PartMask(_mm256_cmp_pd(a.lanes, b.lanes, _CMP_EQ_OQ));
}
KERNCHECK_PART StripPart select(const PartMask& mask, const StripPart& a, const StripPart& b) {
  return _mm256_blendv_pd(b.lanes, a.lanes, mask.bits.lanes);
}

KERNCHECK_PART StripPart operator-(const StripPart& a) { return -a.lanes; }
KERNCHECK_PART StripPart operator+(const StripPart& a, const StripPart& b) {
  return a.lanes + b.lanes;
}
KERNCHECK_PART StripPart operator-(const StripPart& a, const StripPart& b) {
  return a.lanes - b.lanes;
}
KERNCHECK_PART StripPart operator*(const StripPart& a, const StripPart& b) {
  return a.lanes * b.lanes;
}
KERNCHECK_PART StripPart operator/(const StripPart& a, const StripPart& b) {
  return a.lanes / b.lanes;
}
KERNCHECK_PART StripPart abs(const StripPart& a) {
  return _mm256_andnot_pd(_mm256_set1_pd(-0.0), a.lanes);
}

// The processor's minimum and maximum give their second operand if either is NaN. A lane with all
// its bits set is NaN too, which passes on a NaN in the first.
KERNCHECK_PART StripPart min(const StripPart& a, double b) {
  return _mm256_min_pd(_mm256_set1_pd(b), a.lanes);
}
KERNCHECK_PART StripPart max(const StripPart& a, double b) {
  return _mm256_max_pd(_mm256_set1_pd(b), a.lanes);
}
KERNCHECK_PART StripPart min(const StripPart& a, const StripPart& b) {
  return _mm256_or_pd(_mm256_min_pd(b.lanes, a.lanes),
                      _mm256_cmp_pd(b.lanes, b.lanes, _CMP_UNORD_Q));
}
KERNCHECK_PART StripPart max(const StripPart& a, const StripPart& b) {
  return _mm256_or_pd(_mm256_max_pd(b.lanes, a.lanes),
                      _mm256_cmp_pd(b.lanes, b.lanes, _CMP_UNORD_Q));
}

KERNCHECK_PART StripPart stretched(const StripPart& a, double by) { return a + abs(a) * by; }
KERNCHECK_PART StripPart nearest(const StripPart& a) { return a; }
KERNCHECK_PART StripPart known_exact(const StripPart& a) { return a; }

KERNCHECK_PART StripPart binade(const StripPart& a) {
  return _mm256_and_pd(a.lanes, _mm256_set1_pd(kInfinity));
}
KERNCHECK_PART StripPart lowest_bit(const StripPart& a) {
  const StripPart size = abs(a);
  const __m256i bits = _mm256_castpd_si256(size.lanes);
  const StripPart rest = _mm256_castsi256_pd(bits & (bits - 1));
  return size - select(is_exactly(size, binade(size)), 0.0, rest) +
         select(is_exactly(size, 0.0), kInfinity, 0.0);
}

/// NaN where it overflows.
KERNCHECK_PART StripPart rounded(const StripPart& a, const FloatFormat& format) {
  if (format == kF32) {
    const StripPart result = _mm256_cvtps_pd(_mm256_cvtpd_ps(a.lanes));
    return select(less(abs(result), kInfinity), result, NAN);
  }
  if (format == kF64) return a;
  // Adding this much leaves no bit below the format's last.
  const StripPart offset = max(binade(a), format.min_normal()) * (0x1.8p52 * format.ulp(1));
  const StripPart result = a + offset - offset;
  return select(less(format.max_finite(), abs(result)), NAN, result);
}

/// Whether each lane of both is NaN, zero, or of a size from `least` to `most`.
KERNCHECK_PART bool are_within(const StripPart& a, const StripPart& b, double least, double most) {
  const StripPart one = abs(a), other = abs(b);
  return !anywhere((less(one, least) && less(0.0, one)) || less(most, one) ||
                   (less(other, least) && less(0.0, other)) || less(most, other));
}

}  // namespace kerncheck::oracle
