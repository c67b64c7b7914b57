#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "oracle/range.hpp"

namespace kerncheck::oracle {

inline constexpr int kNoGrain = -100'000;
inline constexpr int kAnyGrain = 100'000;

/// The largest e for which the value is a whole multiple of 2^e.
template <class N>
int grain_of(const Range<N>& range) {
  if (!range.is_point()) return kNoGrain;
  const auto bits = std::bit_cast<uint64_t>(nearest(range.low));
  if (bits << 1 == 0) return kAnyGrain;
  return static_cast<int>(bits >> 52 & 0x7ff) - 1075 + std::countr_zero(bits | uint64_t{1} << 52);
}

/// A sum whose order is still open. Additions, reductions and matmuls that feed each other merge
/// into one, since a kernel may start its accumulator from the bias or add that last.
template <class N>
struct Tally {
  N low{0}, high{0};  ///< Of the finite terms' exact sum.
  N magnitudes{0};
  double terms = 0;  ///< Those that are not zero; adding a zero is exact.
  int grain = kAnyGrain;
  bool accumulates = false;
  bool has_products = false;
  bool has_nan = false, has_infinity = false, has_minus_infinity = false, unknown = false;
  const FloatFormat* accumulator = nullptr;  ///< If the spec states one.

  static Tally of(const Range<N>& term) {
    if (term.regular) {
      return {term.low, term.high, term.largest(), term.is(0) ? 0.0 : 1.0, grain_of(term)};
    }
    return {.has_nan = term.is_nan(),
            .has_infinity = term.is(kInfinity),
            .has_minus_infinity = term.is(-kInfinity),
            .unknown = !term.is_nan() && !term.is_infinite()};
  }

  void add(const Tally& other) {
    low = low + other.low;
    high = high + other.high;
    magnitudes = magnitudes + other.magnitudes;
    terms += other.terms;
    grain = std::min(grain, other.grain);
    accumulates |= other.accumulates;
    has_products |= other.has_products;
    has_nan |= other.has_nan;
    has_infinity |= other.has_infinity;
    has_minus_infinity |= other.has_minus_infinity;
    unknown |= other.unknown;
    if (other.accumulator &&
        (!accumulator || other.accumulator->mantissa_bits < accumulator->mantissa_bits)) {
      accumulator = other.accumulator;
    }
  }

  [[nodiscard]] Tally negated() const {
    Tally result = *this;
    result.low = -high;
    result.high = -low;
    std::swap(result.has_infinity, result.has_minus_infinity);
    return result;
  }

  [[nodiscard]] Range<N> settle(const Arithmetic& rules) const {
    return accumulator ? bounded(rules.adding_in(*accumulator)) : bounded(rules);
  }

 private:
  [[nodiscard]] Range<N> bounded(const Arithmetic& rules) const {
    if (has_nan || (has_infinity && has_minus_infinity)) return Range<N>::nan();
    if (unknown) return Range<N>::anything();
    if (has_infinity || has_minus_infinity) {
      // A compensated sum turns an infinity into NaN, and so does an overflow the other way.
      Range<N> result = Range<N>::of(has_infinity ? kInfinity : -kInfinity);
      result.may_be_nan = accumulates || terms > 1;
      return result;
    }
    auto exact = Range<N>::between(low, high);
    if (terms == 0 && !has_products) return exact;
    if (terms <= 2 && !accumulates) return rounded_once(exact, rules);

    // No partial sum exceeds max(positive part, negative part), whatever the order.
    const N largest_partial = (magnitudes + exact.largest()) * N(0.5);
    if (is_exact(rules)) {
      return limited(Range<N>::between(known_exact(low), known_exact(high)), rules);
    }
    // A tensor core also cuts each product short, and truncates once more at the end.
    const double additions = has_products ? terms + 1 : terms - 1;
    const double growth =
        compounded(accumulates ? rules.accumulated(additions) : additions * rules.unit);
    const double per_term =
        ((has_products ? 2 : 0) + (rules.reorders ? 4 : 0) + (accumulator ? 1 : 0)) * rules.unit;
    if (std::isinf(growth) || less(N(rules.huge), largest_partial * N(1 + growth + per_term))) {
      return Range<N>::anything();
    }
    const N error = largest_partial * N(growth) + magnitudes * N(per_term * (1 + growth)) +
                    N(2 * terms * rules.tiny);
    return limited(exact.widened(error), rules);
  }

  // Whether every partial sum, in every order, is representable.
  [[nodiscard]] bool is_exact(const Arithmetic& rules) const {
    if (grain < -1000 || rules.reorders) return false;
    if (grain > 1000) return true;
    const double step = std::ldexp(1.0, grain);
    const double limit = std::min(std::ldexp(step, rules.format->mantissa_bits + 1), rules.huge);
    // Whole multiples of the step add up exactly in a double, as far as the limit.
    const double partial = (nearest(magnitudes) + std::abs(nearest(low))) / 2;
    return step >= rules.tiny && partial < limit && nearest(magnitudes) < step * 0x1p52;
  }
};

}  // namespace kerncheck::oracle
