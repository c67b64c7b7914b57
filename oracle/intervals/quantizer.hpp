#pragma once

#include <fmt/core.h>

#include <string>

#include "oracle/intervals/step_functions.hpp"

namespace kerncheck::oracle {

/// Computes the codes that a correct quantizer may give one element: x / scale, rounded, plus the
/// zero point, and saturated. There is a choice only where the quotient's range straddles the
/// boundary between two codes.
template <class N>
struct Quantizer {
  using R = Range<N>;

  const DTypeInfo& type;
  const ErrorModel& model;
  Ties ties;
  bool narrow;         ///< The codes are symmetric, as in -127 to 127.
  bool offsets_first;  ///< The zero point is added before the rounding.
  bool picks_scale;    ///< The scale is the kernel's own, and may be zero for a block of zeros.

  [[nodiscard]] R codes(const R& x, const R& scale, const R& zero) const {
    if (picks_scale && x.is(0) && scale.regular) return zero;
    const R unrounded = quotient(x, scale);
    if (unrounded.may_be_nan || !zero.regular) return R::anything();
    if (type.format && !x.regular) return StepFunctions<N>::cast(unrounded, type, Overflow::any);
    if (offsets_first) {
      const R shifted =
          rounded_once(R::between(unrounded.low + zero.low, unrounded.high + zero.high), model);
      return R::between(saturated(nearest_code(shifted.low)),
                        saturated(nearest_code(shifted.high)));
    }
    return R::between(saturated(nearest_code(unrounded.low) + zero.low),
                      saturated(nearest_code(unrounded.high) + zero.high));
  }

  /// The property that a wrong code breaks.
  [[nodiscard]] std::string fault(const R& x, const R& scale, const R& zero, double got) const {
    if (picks_scale && x.is(0)) return "a zero must give the zero point, also in a block of zeros";
    const double steps = nearest(quotient(x, scale).middle());
    const double offset = nearest(zero.middle());
    const double unrounded = steps + offset;
    const std::string before = fmt::format("{:.9g} before rounding", unrounded);
    if (unrounded > type.highest() || unrounded < lowest())
      return "it must saturate, being " + before;
    if (!(got >= lowest() && got <= type.highest())) return "it is outside the code range";
    const double step = type.format ? type.format->ulp(unrounded) : 1;
    if (std::abs(got - unrounded) == step / 2) return "it breaks the tie rule, being " + before;
    if (offset != 0 &&
        std::min(std::abs(got - steps), std::abs(got - steps + offset)) <= step / 2) {
      return fmt::format("the zero point {} was not added", offset);
    }
    return "it is more than half a step from the value, which is " + before;
  }

 private:
  [[nodiscard]] double lowest() const {
    return narrow && type.is_signed ? -type.highest() : type.lowest();
  }
  [[nodiscard]] N saturated(const N& code) const {
    return max(min(code, N(type.highest())), N(lowest()));
  }

  // By a division, or by a reciprocal that may itself be a quotient, as in x * (127 / amax).
  // All are exact for a power of two. Anything far out of range saturates alike.
  [[nodiscard]] R quotient(const R& x, const R& scale) const {
    if (x.may_be_nan || !scale.regular || !less(N(4 * model.tiny), scale.low) ||
        less(N(model.huge / 4), scale.high))
      return R::anything();
    const N far = N(4 * (type.highest() - type.lowest()));
    const auto end = [&](const N& value, bool is_high) {
      const N near = max(min(value, far * scale.high), -far * scale.high);
      return near / ((nearest(near) < 0) == is_high ? scale.high : scale.low);
    };
    const R exact = R::between(end(x.low, false), end(x.high, true));
    const bool is_shift = scale.is_point() && grain_of(scale) == nearest(scale.low);
    return is_shift ? exact : exact.widened_relatively(6 * model.unit);
  }

  [[nodiscard]] N nearest_code(const N& value) const {
    if (!type.format)
      return StepFunctions<N>::to_nearest(max(min(value, N(0x1p65)), N(-0x1p65)), ties);
    const N inside = saturated(value);
    const N step = type.format->ulp(nearest(inside));
    return StepFunctions<N>::to_nearest(inside / step, ties) * step;
  }
};

}  // namespace kerncheck::oracle
