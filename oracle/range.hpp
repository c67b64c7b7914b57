#pragma once

#include <cmath>
#include <limits>

#include "oracle/contract.hpp"
#include "oracle/number.hpp"

namespace kerncheck::oracle {

/// Every value that a kernel keeping the contract could hold for one element.
template <class N>
struct Range {
  N low{0};
  N high{0};
  bool may_be_nan = false;
  bool regular = true;  ///< Both ends are finite and NaN is ruled out. Arithmetic needs this.

  static Range between(N low, N high) { return {std::move(low), std::move(high)}; }
  static Range of(double value) { return {value, value, std::isnan(value), std::isfinite(value)}; }
  static Range anything() { return {-kInfinity, kInfinity, true, false}; }
  static Range nan() { return of(std::numeric_limits<double>::quiet_NaN()); }

  [[nodiscard]] bool is_nan() const { return !regular && std::isnan(nearest(low)); }
  [[nodiscard]] bool is(double value) const {
    return !may_be_nan && is_exactly(low, value) && is_exactly(high, value);
  }
  [[nodiscard]] bool is_infinite() const { return !regular && (is(kInfinity) || is(-kInfinity)); }
  /// Its ends may be infinite.
  static Range spanning(N low, N high, bool or_nan = false) {
    const bool finite = std::isfinite(nearest(low)) && std::isfinite(nearest(high));
    return {std::move(low), std::move(high), or_nan, finite && !or_nan};
  }
  /// Whether it is one value, and a double holds that value.
  [[nodiscard]] bool is_point() const { return is(nearest(low)); }

  [[nodiscard]] N largest() const { return max(-low, high); }
  [[nodiscard]] N smallest() const { return max(max(low, -high), N(0)); }
  [[nodiscard]] N middle() const { return is_point() ? low : (low + high) * N(0.5); }
  [[nodiscard]] N radius() const { return is_point() ? N(0) : (high - low) * N(0.5); }

  [[nodiscard]] Range negated() const { return {-high, -low, may_be_nan, regular}; }
  [[nodiscard]] Range widened(const N& by) const { return between(low - by, high + by); }
  [[nodiscard]] Range widened_relatively(double by) const {
    return by == 0 ? *this : between(low - abs(low) * N(by), high + abs(high) * N(by));
  }
};

template <class N>
Range<N> hull(const Range<N>& a, const Range<N>& b) {
  if (a.is_nan() || b.is_nan()) {
    const Range<N>& other = a.is_nan() ? b : a;
    return {other.low, other.high, true, false};
  }
  return {min(a.low, b.low), max(a.high, b.high), a.may_be_nan || b.may_be_nan,
          a.regular && b.regular};
}

/// A whole number of up to 64 bits, exactly.
template <class N>
N whole_number(long double value) {
  const auto head = static_cast<double>(value);
  return head == value ? N(head) : N(head) + N(static_cast<double>(value - head));
}

/// Allows for what may become of a result at either end of the format: a flush, or an overflow.
template <class N>
Range<N> limited(Range<N> range, const Arithmetic& terms) {
  if (!range.regular) return range;
  if (less(range.low, N(terms.tiny))) range.low = min(range.low, N(0));
  if (less(N(-terms.tiny), range.high)) range.high = max(range.high, N(0));
  if (less(N(terms.huge), range.high)) {
    range.high = kInfinity;
    range.regular = false;
  }
  if (less(range.low, N(-terms.huge))) {
    range.low = -kInfinity;
    range.regular = false;
  }
  return range;
}

/// Takes in the values that `range` has once rounded to `format`.
template <class N>
Range<N> with_rounded(const Range<N>& range, const FloatFormat& format) {
  Range<N> result = range;
  if (range.is_nan()) return result;
  result.low = min(range.low, rounded(range.low, format));
  result.high = max(range.high, rounded(range.high, format));
  result.regular &= std::isfinite(nearest(result.low)) && std::isfinite(nearest(result.high));
  return result;
}

/// The result of one operation, which is rounded to nearest or, if it is fused, not at all.
template <class N>
Range<N> rounded_once(const Range<N>& exact, const Arithmetic& terms) {
  if (!exact.regular) return exact;
  const double value = nearest(exact.low);
  if (terms.unit == 0 || (exact.is(value) && terms.format->round(value) == value)) {
    return limited(exact, terms);
  }
  return with_rounded(limited(exact.widened_relatively(terms.wider_unit), terms), *terms.format);
}

/// The most that errors adding up to `total` can compound to. Past one half, no bound is claimed.
inline double compounded(double total) { return total < 0.5 ? total / (1 - total) : kInfinity; }

}  // namespace kerncheck::oracle
