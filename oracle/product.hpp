#pragma once

#include "oracle/range.hpp"

namespace kerncheck::oracle {

/// A product whose order is still open, and where a division may be a reciprocal and a multiply.
template <class N>
struct Product {
  Range<N> value;
  N most{1};   ///< No product of some of the factors is larger than this,
  N least{1};  ///< or smaller than this.
  double roundings = 0;

  static Product of(const Range<N>& factor) {
    if (!factor.regular) return {factor};
    return {factor, max(factor.largest(), N(1)), min(factor.smallest(), N(1))};
  }

  [[nodiscard]] Product times(const Product& other, const Arithmetic& rules) const {
    if (!value.regular || !other.value.regular) return {special_times(other, rules)};
    // Keeps a long chain within the range of a double.
    if (less(N(rules.huge), most) || less(N(rules.huge), other.most)) return {Range<N>::anything()};
    return {multiply(value, other.value), most * other.most, least * other.least,
            roundings + other.roundings + 1};
  }

  /// An approximate division may be off by 2 ULP, which is four roundings.
  [[nodiscard]] Product inverse(const Arithmetic& rules) const {
    if (value.is_nan()) return *this;
    if (!value.regular || !less(N(rules.tiny), least)) return {Range<N>::anything()};
    return {Range<N>::between(N(1) / value.high, N(1) / value.low), N(1) / least, N(1) / most,
            roundings + 4};
  }

  [[nodiscard]] Range<N> settle(const Arithmetic& rules) const {
    if (!value.regular || roundings == 0) return value;
    if (roundings == 1) return rounded_once(value, rules);
    // A quarter, since the reciprocal of anything above that is flushed.
    const double growth = compounded(roundings * rules.unit);
    if (std::isinf(growth) || less(N(rules.huge / 4), most)) return Range<N>::anything();
    Range<N> result = value.widened_relatively(growth);
    if (less(least, N(2 * rules.tiny))) result = result.widened(most * N(2 * rules.tiny));
    return limited(result, rules);
  }

 private:
  static Range<N> multiply(const Range<N>& a, const Range<N>& b) {
    const N p = a.low * b.low;
    if (a.is_point() && b.is_point()) return Range<N>::between(p, p);
    const N q = a.high * b.high;
    if (a.is_point() || b.is_point()) return Range<N>::between(min(p, q), max(p, q));
    const N r = a.low * b.high;
    const N s = a.high * b.low;
    return Range<N>::between(min(min(p, q), min(r, s)), max(max(p, q), max(r, s)));
  }

  [[nodiscard]] Range<N> special_times(const Product& other, const Arithmetic& rules) const {
    if (value.is_nan() || other.value.is_nan()) return Range<N>::nan();
    const Product& finite = value.regular ? *this : other;
    const Product& rest = value.regular ? other : *this;
    if (!finite.value.regular || !rest.value.is_infinite() ||
        !less(N(2 * rules.tiny), finite.least)) {
      return Range<N>::anything();
    }
    Range<N> result = nearest(finite.value.low) > 0 ? rest.value : rest.value.negated();
    // A computed factor may have been multiplied out, which leaves a difference of infinities.
    result.may_be_nan = !finite.value.is_point();
    return result;
  }
};

}  // namespace kerncheck::oracle
