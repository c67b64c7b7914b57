#pragma once

// Bounds for the ops whose results jump: roundings, comparisons, remainders and casts.

#include "core/numeric/dtype.hpp"
#include "oracle/intervals/elementwise.hpp"

namespace kerncheck::oracle {

/// Which way a half is rounded, in the order of the words that `ties=` takes.
enum class Ties : uint8_t { even, away, up };
/// What a cast to an 8-bit float does on overflow, in the order of the words that `overflow=`
/// takes.
enum class Overflow : uint8_t { any, saturate, nan };

/// Interval versions of the discontinuous functions. The values on both sides of a jump pass only
/// if the operand's range straddles the jump. A truth value is a range within 0 to 1.
template <class N>
struct StepFunctions {
  using R = Range<N>;
  using Model = const ErrorModel&;

  static N up(const N& x) { return -floor(-x); }
  static N down(const N& x) { return floor(x); }
  static N inward(const N& x) { return less(x, N(0)) ? up(x) : down(x); }

  static N to_nearest(const N& x, Ties ties) {
    N below = floor(x);
    const N middle = below + N(0.5);
    if (less(x, middle)) return below;
    if (less(middle, x) || ties == Ties::up) return below + N(1);
    const bool stays =
        ties == Ties::away ? less(x, N(0)) : !less(floor(below * N(0.5)), below * N(0.5));
    return stays ? below : below + N(1);
  }

  /// `step` never falls, and leaves infinities and NaN as they are.
  template <class Step>
  static R rising(const R& x, Step&& step) {
    const auto at = [&](const N& end) { return std::isfinite(nearest(end)) ? step(end) : end; };
    return {at(x.low), at(x.high), x.may_be_nan, x.regular};
  }

  static R sign(const R& x) {
    if (x.may_be_nan) return R::spanning(-1, 1, true);
    const auto of = [](const N& end) {
      return less(end, N(0)) ? -1.0 : static_cast<double>(less(N(0), end));
    };
    return R::between(of(x.low), of(x.high));
  }

  // Of comparing a with b. In a strip, it is not known where either of them is not.
  template <class Condition>
  static R truth(Condition may_hold, Condition may_fail, const R& a, const R& b) {
    R result{select(may_fail, N(0), N(1)), select(may_hold, N(1), N(0))};
    if constexpr (kIsStrip<N>)
      return result.unless(!less(a.low + b.low + a.high + b.high, kInfinity));
    return result;
  }
  static R negation(const R& truth) { return R::between(N(1) - truth.high, N(1) - truth.low); }

  static R is_less(const R& a, const R& b) {
    if (a.is_nan() || b.is_nan()) return R::of(0);
    return truth(less(a.low, b.high), a.may_be_nan || b.may_be_nan || !less(a.high, b.low), a, b);
  }

  static R is_at_most(const R& a, const R& b) {
    if (a.is_nan() || b.is_nan()) return R::of(0);
    return truth(!less(b.high, a.low), a.may_be_nan || b.may_be_nan || less(b.low, a.high), a, b);
  }

  static R is_equal(const R& a, const R& b) {
    return Elementwise<N>::minimum(is_at_most(a, b), is_at_most(b, a));
  }
  static R is_nonzero(const R& x) { return negation(is_equal(x, R::of(0))); }

  /// With `floors` the result has the sign of b, and otherwise that of a. It is exact, however
  /// large the quotient.
  static R modulo(const R& a, const R& b, bool floors, Model model) {
    if (a.is_nan() || b.is_nan() || a.is_infinite() || b.is(0)) return R::nan();
    if (!a.regular || !b.regular || !less(N(0), b.smallest())) return R::anything();
    R rest = limited(truncated_rest(a, b), model);
    if (!floors) return rest;
    const R with_b = less(N(0), b.low) ? rest : rest.negated();
    if (!less(with_b.low, N(0))) return rest;
    const R moved = rounded_once(R::between(rest.low + b.low, rest.high + b.high), model);
    return less(with_b.high, N(0)) ? moved : hull(rest, moved);
  }

  /// Exact for whole numbers that the arithmetic holds. Other quotients may be rounded first.
  static R floor_divide(const R& a, const R& b, Model model) {
    if (!a.regular || !b.regular || !less(N(model.tiny), b.smallest())) return R::anything();
    const auto over = [&](const N& end) {
      return hull(R::between(a.low / end, a.low / end), R::between(a.high / end, a.high / end));
    };
    const bool is_whole =
        grain_of(a) >= 1 && grain_of(b) >= 1 && less(a.largest() * N(8 * model.unit), N(1));
    const R quotient =
        hull(over(b.low), over(b.high)).widened_relatively(is_whole ? 0 : 6 * model.unit);
    return rising(limited(quotient, model), down);
  }

  static R cast(const R& x, const DTypeInfo& to, Overflow overflow) {
    if (to.dtype == DType::boolean) return is_nonzero(x);
    if constexpr (kIsStrip<N>) {
      if (!to.format) return R::anything();
    } else if (!to.format) {
      const R whole = rising(x, inward);
      const bool fits =
          x.regular && !less(whole.low, N(to.lowest())) && !less(N(to.highest()), whole.high);
      return fits ? whole : R::anything();
    }
    if (x.is_nan()) return to.format->specials == FloatFormat::Specials::none ? R::anything() : x;
    // The instruction that makes TF32 rounds ties away from zero.
    const R near = x.regular && *to.format == kTf32 ? x.widened_relatively(0x1p-40) : x;
    const R plain =
        R::spanning(rounded(near.low, *to.format), rounded(near.high, *to.format), x.may_be_nan);
    return plain.regular || to.bits > 8 ? plain : overflowed(plain, to, overflow);
  }

 private:
  static R truncated_rest(const R& a, const R& b) {
    if (a.is_point() && b.is_point()) return R::of(std::fmod(nearest(a.low), nearest(b.low)));
    const N size = a.largest();
    const N most = b.largest();
    if (less(size, b.smallest())) return a;
    const N times = floor(size / b.smallest());
    R rest = R::between(N(0), min(most, size));
    if (less(times, N(0x1p64)) && !less(floor(a.smallest() / most), times)) {
      rest = R::between(a.smallest() - times * most, size - times * b.smallest());
    }
    if (!less(a.low, N(0))) return rest;
    return less(N(0), a.high) ? hull(rest, rest.negated()) : rest.negated();
  }

  static R overflowed(const R& plain, const DTypeInfo& to, Overflow overflow) {
    const auto clamped = [&](const N& end) {
      return max(min(end, N(to.highest())), N(to.lowest()));
    };
    const R saturated = R::spanning(clamped(plain.low), clamped(plain.high), plain.may_be_nan);
    R unsaturated = plain;
    if (to.format->specials != FloatFormat::Specials::ieee)
      unsaturated = plain.is_infinite() ? R::nan() : hull(saturated, R::nan());
    if (overflow == Overflow::any) return hull(saturated, unsaturated);
    return overflow == Overflow::saturate ? saturated : unsaturated;
  }
};

}  // namespace kerncheck::oracle
