#pragma once

// The interval type that all rules work on, and the effects of rounding, flushing and overflow on
// it.

#include <cmath>
#include <limits>

#include "oracle/intervals/contract.hpp"
#include "oracle/numbers/strip.hpp"

namespace kerncheck::oracle {

/// A closed interval that holds every value which a kernel keeping the contract could have for one
/// element, with a flag for whether NaN is possible too. `anything()` stands for no bound at all.
///
/// A range of strips is always regular. An element that would not be has NaN for both ends.
template <class N>
struct Range {
  N low{0};
  N high{0};
  bool may_be_nan = false;
  bool regular = true;  ///< Both ends are finite and NaN is ruled out. Arithmetic needs this.

  template <class Low, class High>
  static Range between(Low&& low, High&& high) {
    return {N(std::forward<Low>(low)), N(std::forward<High>(high))};
  }
  static Range of(double value) {
    if constexpr (kIsStrip<N>) return std::isfinite(value) ? Range{value, value} : anything();
    return {value, value, std::isnan(value), std::isfinite(value)};
  }
  static Range anything() {
    if constexpr (kIsStrip<N>) return {NAN, NAN};
    return {-kInfinity, kInfinity, true, false};
  }
  static Range nan() { return of(std::numeric_limits<double>::quiet_NaN()); }
  /// Its ends may be infinite.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): every type but a strip is moved from.
  static Range spanning(N low, N high, bool or_nan = false) {
    if constexpr (kIsStrip<N>) {
      return Range{low, high}.unless(or_nan || !less(high - low, kInfinity));
    } else {
      const bool finite = std::isfinite(nearest(low)) && std::isfinite(nearest(high));
      return {std::move(low), std::move(high), or_nan, finite && !or_nan};
    }
  }

  [[nodiscard]] bool is_nan() const {
    return !regular && anywhere(!is_exactly(nearest(low), nearest(low)));
  }
  /// Where it is that one value.
  template <class Value>
  [[nodiscard]] auto equals(const Value& value) const {
    return !may_be_nan && is_exactly(low, value) && is_exactly(high, value);
  }
  [[nodiscard]] bool is(double value) const {
    return (!regular || std::isfinite(value)) && everywhere(equals(value));
  }
  [[nodiscard]] bool is_infinite() const { return is(kInfinity) || is(-kInfinity); }
  /// Where it is one value, and a double holds that value.
  [[nodiscard]] auto points() const {
    if constexpr (kIsStrip<N>) {
      return is_exactly(low, high);
    } else {
      return equals(nearest(low));
    }
  }
  [[nodiscard]] bool is_point() const { return everywhere(points()); }

  /// The largest and the smallest absolute value in the range.
  [[nodiscard]] N largest() const { return max(-low, high); }
  [[nodiscard]] N smallest() const { return max(max(low, -high), 0.0); }
  [[nodiscard]] N middle() const { return is_point() ? low : (low + high) * 0.5; }
  [[nodiscard]] N radius() const { return is_point() ? N(0) : (high - low) * 0.5; }

  [[nodiscard]] Range negated() const { return {-high, -low, may_be_nan, regular}; }
  [[nodiscard]] Range widened(const N& by) const { return {low - by, high + by}; }
  template <class By>
  [[nodiscard]] Range widened_relatively(const By& by) const {
    if (everywhere(is_exactly(by, 0.0))) return *this;
    return {stretched(low, -by), stretched(high, by)};
  }
  /// This range, or anything where `is_unbounded` holds.
  template <class Condition>
  [[nodiscard]] Range unless(const Condition& is_unbounded) const {
    return choose(is_unbounded, anything, [this] { return *this; });
  }
};

/// Where the condition holds, the range that `if_so` returns, and elsewhere that of `if_not`.
/// Neither is called unless it is needed.
template <class Condition, class IfSo, class IfNot>
auto choose(const Condition& condition, IfSo&& if_so, IfNot&& if_not) -> decltype(if_so()) {
  if (!anywhere(condition)) return if_not();
  if constexpr (!std::is_same_v<Condition, bool>) {
    if (!everywhere(condition)) {
      const auto a = if_so(), b = if_not();
      return {select(condition, a.low, b.low), select(condition, a.high, b.high)};
    }
  }
  return if_so();
}

/// The smallest range that holds both ranges.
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
Range<N> limited(Range<N> range, const ErrorModel& model) {
  if (!range.regular) return range;
  if constexpr (kIsStrip<N>) {
    if (are_within(range.low, range.high, model.tiny, model.huge)) return range;
  }
  range.low = select(less(range.low, model.tiny), min(range.low, 0.0), range.low);
  range.high = select(less(-model.tiny, range.high), max(range.high, 0.0), range.high);
  const auto rises = less(model.huge, range.high), falls = less(range.low, -model.huge);
  if (!anywhere(rises || falls)) return range;
  return Range<N>::spanning(select(falls, N(-kInfinity), range.low),
                            select(rises, N(kInfinity), range.high));
}

/// Widens `range` to hold its own values rounded to `format` too.
template <class N>
Range<N> with_rounded(const Range<N>& range, const FloatFormat& format) {
  if (range.is_nan()) return range;
  return Range<N>::spanning(min(range.low, rounded(range.low, format)),
                            max(range.high, rounded(range.high, format)), range.may_be_nan);
}

/// The result of one operation, which is rounded to nearest or, if it is fused, not at all.
template <class N>
Range<N> rounded_once(const Range<N>& exact, const ErrorModel& model) {
  if (!exact.regular || model.unit == 0) return limited(exact, model);
  return choose(
      exact.equals(rounded(nearest(exact.low), *model.format)),
      [&] { return limited(exact, model); },
      [&] {
        return with_rounded(limited(exact.widened_relatively(model.wider_unit), model),
                            *model.format);
      });
}

/// The most that errors adding up to `total` can compound to. Past one half, no bound is claimed.
template <class Real>
Real compounded(const Real& total) {
  return select(less(total, 0.5), total / (Real(1) - total), Real(kInfinity));
}

}  // namespace kerncheck::oracle
