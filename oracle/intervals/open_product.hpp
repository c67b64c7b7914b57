#pragma once

#include "oracle/intervals/range.hpp"

namespace kerncheck::oracle {

/// A chain of multiplications and divisions whose rounding error has not been bounded yet.
/// `to_range` gives a bound that holds for any order of the factors, and also if a division is done
/// by a reciprocal.
template <class N>
struct OpenProduct {
  Range<N> value;  ///< The exact product.
  N most{1};       ///< No product of some of the factors is larger than this,
  N least{1};      ///< or smaller than this.
  double roundings = 0;

  static OpenProduct of(const Range<N>& factor) {
    if (!factor.regular) return {factor};
    return {factor, max(factor.largest(), 1.0), min(factor.smallest(), 1.0)};
  }

  [[nodiscard]] OpenProduct times(const OpenProduct& other, const ErrorModel& model) const {
    if constexpr (!kIsStrip<N>) {
      if (!value.regular || !other.value.regular) return {special_times(other, model)};
    }
    // Keeps a long chain within the range of a double.
    const auto overflows = less(model.huge, most) || less(model.huge, other.most);
    if (everywhere(overflows)) return {Range<N>::anything()};
    return {choose(overflows, Range<N>::anything, [&] { return multiply(value, other.value); }),
            most * other.most, least * other.least, roundings + other.roundings + 1};
  }

  /// An approximate division may be off by 2 ULP, which is four roundings.
  [[nodiscard]] OpenProduct inverse(const ErrorModel& model) const {
    if (value.is_nan()) return *this;
    if (!value.regular) return {Range<N>::anything()};
    const auto may_be_zero = !less(model.tiny, least);
    if (everywhere(may_be_zero)) return {Range<N>::anything()};
    const N one = 1;
    return {Range<N>{one / value.high, one / value.low}.unless(may_be_zero), one / least,
            one / most, roundings + 4};
  }

  [[nodiscard]] Range<N> to_range(const ErrorModel& model) const {
    if (!value.regular || roundings == 0) return value;
    if (roundings == 1) return rounded_once(value, model);
    const double growth = compounded(roundings * model.unit);
    // A quarter, since the reciprocal of anything above that is flushed.
    return choose(std::isinf(growth) || less(model.huge / 4, most), Range<N>::anything, [&] {
      const auto rounded = [&] { return value.widened_relatively(growth); };
      const auto flushed = [&] { return rounded().widened(most * (2 * model.tiny)); };
      return limited(choose(less(least, 2 * model.tiny), flushed, rounded), model);
    });
  }

  /// The exact product of two regular ranges.
  static Range<N> multiply(const Range<N>& a, const Range<N>& b) {
    const N p = a.low * b.low;
    const bool a_is_point = a.is_point(), b_is_point = b.is_point();
    if (a_is_point && b_is_point) return {p, p};
    const N q = a.high * b.high;
    if (a_is_point || b_is_point) return {min(p, q), max(p, q)};
    const N r = a.low * b.high;
    const N s = a.high * b.low;
    return {min(min(p, q), min(r, s)), max(max(p, q), max(r, s))};
  }

 private:
  [[nodiscard]] Range<N> special_times(const OpenProduct& other, const ErrorModel& model) const {
    if (value.is_nan() || other.value.is_nan()) return Range<N>::nan();
    const OpenProduct& finite = value.regular ? *this : other;
    const OpenProduct& rest = value.regular ? other : *this;
    if (!finite.value.regular || !rest.value.is_infinite() ||
        !less(N(2 * model.tiny), finite.least)) {
      return Range<N>::anything();
    }
    Range<N> result = nearest(finite.value.low) > 0 ? rest.value : rest.value.negated();
    // A computed factor may have been multiplied out, which leaves a difference of infinities.
    result.may_be_nan = !finite.value.is_point();
    return result;
  }
};

}  // namespace kerncheck::oracle
