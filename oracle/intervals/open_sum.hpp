#pragma once

// Bounds the rounding error of a sum for every order of its terms at once.

#include <algorithm>

#include "oracle/intervals/range.hpp"

namespace kerncheck::oracle {

/// The grain of a range that is not one known value, and the grain of zero; see `grain_of`.
inline constexpr double kNoGrain = 0;
inline constexpr double kAnyGrain = kInfinity;

/// The grain of a value: the largest power of two of which it is a whole multiple. Terms with a
/// coarse grain and a small total add up exactly in any order.
template <class N>
Plain<N> grain_of(const Range<N>& range) {
  const auto points = range.points();
  if (!anywhere(points)) return kNoGrain;
  return select(points, lowest_bit(nearest(range.low)), Plain<N>(kNoGrain));
}

/// The grain of a product, from those of its factors.
template <class Real>
Real grain_of_product(const Real& a, const Real& b) {
  return select(less(kNoGrain, min(a, b)), a * b, Real(kNoGrain));
}

/// How many more roundings each term may meet once its sum is regrouped. `m + w * (g - m)`, for
/// `(1 - w) * m + w * g`, takes g through a subtraction, a rounded constant and a product.
inline constexpr int kRegroupedRoundings = 3;

/// For an estimate in plain doubles, so that all number types make the same bound of it.
template <class Real>
Real power_of_two_above(const Real& value) {
  return min(max(binade(value) * 2.0, 1.0), 0x1p1023);
}

/// A sum whose rounding error has not been bounded yet. Additions, reductions and matmuls that feed
/// each other merge into one, since a kernel may start its accumulator from the bias or add the
/// bias last. `to_range` gives a bound that holds for any order of the terms.
template <class N>
struct OpenSum {
  N low{0}, high{0};   ///< The range of the exact sum of the finite terms.
  N magnitudes{0};     ///< The sum of the terms' absolute values.
  Plain<N> terms = 0;  ///< How many terms are not zero; adding a zero is exact.
  Plain<N> grain = kAnyGrain;
  bool accumulates = false;   ///< It includes a reduction, whose additions may truncate.
  bool has_products = false;  ///< Some terms are products, which may be rounded too.
  bool has_nan = false, has_infinity = false, has_minus_infinity = false, unknown = false;
  const FloatFormat* accumulator = nullptr;  ///< If the spec states one.
  /// Some term was a product, so a kernel may factor it or multiply it out.
  bool has_factors = false;
  bool regroups = false;  ///< Such a term has been added to another; see regrouping.hpp.
  /// No value on the way to the sum is larger than this, however its products are grouped.
  Plain<N> peak = 0;

  static OpenSum of(const Range<N>& term) {
    if (term.regular) {
      const N size = term.largest();
      return {.low = term.low,
              .high = term.high,
              .magnitudes = size,
              .terms = select(term.equals(0.0), Plain<N>(0), Plain<N>(1)),
              .grain = grain_of(term),
              .peak = nearest(size)};
    }
    return {.has_nan = term.is_nan(),
            .has_infinity = term.is(kInfinity),
            .has_minus_infinity = term.is(-kInfinity),
            .unknown = !term.is_nan() && !term.is_infinite()};
  }

  void add(const OpenSum& other) {
    low = low + other.low;
    high = high + other.high;
    magnitudes = magnitudes + other.magnitudes;
    terms = terms + other.terms;
    grain = min(grain, other.grain);
    accumulates |= other.accumulates;
    has_factors |= other.has_factors;
    regroups |= other.regroups || has_factors || (has_products && other.has_products);
    peak = peak + other.peak;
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

  [[nodiscard]] OpenSum negated() const {
    OpenSum result = *this;
    result.low = -high;
    result.high = -low;
    std::swap(result.has_infinity, result.has_minus_infinity);
    return result;
  }

  [[nodiscard]] Range<N> to_range(const ErrorModel& model) const {
    return accumulator ? bounded(model.adding_in(*accumulator)) : bounded(model);
  }

 private:
  using Real = Plain<N>;

  [[nodiscard]] Range<N> bounded(const ErrorModel& model) const {
    // With no rounding to allow for, every grouping gives the same value.
    const bool may_regroup = regroups && model.unit != 0;
    if (may_regroup && !has_nan && (has_infinity || has_minus_infinity))
      return Range<N>::anything();
    if (has_nan || (has_infinity && has_minus_infinity)) return Range<N>::nan();
    if (unknown) return Range<N>::anything();
    if (has_infinity || has_minus_infinity) {
      // A compensated sum turns an infinity into NaN, and so does an overflow the other way.
      Range<N> result = Range<N>::of(has_infinity ? kInfinity : -kInfinity);
      result.may_be_nan = accumulates || anywhere(less(1.0, terms));
      return result;
    }
    const Range<N> exact{low, high};
    const auto is_one_rounding = !has_products && less(terms, accumulates || may_regroup ? 1 : 3);
    const auto in_any_order = [&] {
      return choose(
          is_exact(model),
          [&] { return limited(Range<N>{known_exact(low), known_exact(high)}, model); },
          [&] { return with_rounding_errors(exact, model, may_regroup); });
    };
    return choose(may_regroup && less(model.huge, peak), Range<N>::anything, [&] {
      return choose(is_one_rounding, [&] { return rounded_once(exact, model); }, in_any_order);
    });
  }

  [[nodiscard]] Range<N> with_rounding_errors(const Range<N>& exact, const ErrorModel& model,
                                              bool may_regroup) const {
    // No partial sum exceeds max(positive part, negative part), whatever the order.
    const N largest_partial = (magnitudes + exact.largest()) * 0.5;
    // A tensor core also cuts each product short, and truncates once more at the end.
    const Real additions = terms + (has_products ? 1.0 : -1.0);
    const Real growth =
        compounded(accumulates ? model.accumulated(additions) : additions * model.unit);
    const auto is_too_long = is_exactly(growth, kInfinity);
    if (everywhere(is_too_long)) return Range<N>::anything();
    const int own_roundings =
        (has_products ? 2 : 0) + (model.reorders ? 4 : 0) + (accumulator ? 1 : 0);
    const double per_term =
        std::max(own_roundings, may_regroup ? kRegroupedRoundings : 0) * model.unit;
    const auto overflows = less(model.huge, largest_partial * (growth + 1.0 + per_term));
    return choose(is_too_long || overflows, Range<N>::anything, [&] {
      // In another grouping, part of a product may be flushed, and then be multiplied by the rest.
      const Real flushes = may_regroup ? terms + power_of_two_above(peak) : terms;
      const N error = largest_partial * growth + magnitudes * ((growth + 1.0) * per_term) +
                      flushes * (2 * model.tiny);
      return limited(exact.widened(error), model);
    });
  }

  // Where every partial sum, in every order, is representable.
  [[nodiscard]] auto is_exact(const ErrorModel& model) const -> decltype(less(low, high)) {
    const auto is_coarse = !model.reorders && !less(grain, std::max(model.tiny, 0x1p-1000));
    if (!anywhere(is_coarse)) return false;
    const Real limit =
        min(grain * static_cast<double>(int64_t{2} << model.format->mantissa_bits), model.huge);
    // Whole multiples of the grain add up exactly in a double, as far as the limit.
    const Real& total = nearest(magnitudes);
    const Real partial = regroups ? total * 2.0 : (total + abs(nearest(low))) * 0.5;
    return is_coarse &&
           (less(0x1p1000, grain) || (less(partial, limit) && less(total, grain * 0x1p52)));
  }
};

}  // namespace kerncheck::oracle
