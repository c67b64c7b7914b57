#pragma once

#include <numbers>

#include "oracle/intervals/open_product.hpp"
#include "oracle/intervals/open_sum.hpp"

namespace kerncheck::oracle {

/// Interval versions of exp, log, gelu and the other continuous functions of single elements. Each
/// takes the ranges of its operands, and returns a range that holds every result which the error
/// model allows. Where no bound is known, the range is `anything`.
template <class N>
struct Elementwise {
  using R = Range<N>;
  using Model = const ErrorModel&;

  static R constant(double value, Model model) { return rounded_once(R::of(value), model); }

  static R plus(const R& a, const R& b, Model model) {
    OpenSum<N> sum = OpenSum<N>::of(a);
    sum.add(OpenSum<N>::of(b));
    return sum.to_range(model);
  }

  /// A bias may be folded into a shift, as in x * scale + (bias - mean * scale), and so be rounded.
  static R biased(const R& x, const R& bias, Model model) {
    return plus(x, bias.regular ? bias.widened_relatively(2 * model.unit) : bias, model);
  }

  template <class... More>
  static OpenProduct<N> times(Model model, const R& first, const More&... more) {
    OpenProduct<N> product = OpenProduct<N>::of(first);
    ((product = product.times(OpenProduct<N>::of(more), model)), ...);
    return product;
  }

  /// exp, of an argument kept where the result still fits a double.
  static N bounded_exp(const N& x, Model model, Function function = Function::exp) {
    return apply(function, max(min(x, model.exp_limit), -model.exp_limit));
  }

  static R absolute(const R& x, Model /*model*/) {
    if (x.is_nan()) return x;
    return {x.smallest(), x.largest(), x.may_be_nan, x.regular};
  }

  /// Libraries differ on whether a NaN wins.
  static R maximum(const R& a, const R& b) {
    if (a.is_nan() || b.is_nan()) return hull(a, b);
    if (a.may_be_nan || b.may_be_nan) return R::anything();
    return R::spanning(max(a.low, b.low), max(a.high, b.high));
  }

  static R minimum(const R& a, const R& b) { return maximum(a.negated(), b.negated()).negated(); }

  static R square(const R& x, Model model) {
    const R size = absolute(x, model);
    return x.is_infinite() ? size : times(model, size, size).to_range(model);
  }

  static R exp(const R& x, Model model) { return exponential(x, model, Function::exp, N(1)); }
  static R expm1(const R& x, Model model) { return exponential(x, model, Function::expm1, N(1)); }
  static R exp2(const R& x, Model model) { return exponential(x, model, Function::exp, ln2()); }
  static R log(const R& x, Model model) { return logarithm(x, model, Function::log, 0, N(1)); }
  static R log2(const R& x, Model model) { return logarithm(x, model, Function::log, 0, ln2()); }
  static R log1p(const R& x, Model model) { return logarithm(x, model, Function::log1p, -1, N(1)); }
  static R sin(const R& x, Model model) { return periodic(x, model, Function::sin); }
  static R cos(const R& x, Model model) { return periodic(x, model, Function::cos); }
  static R tanh(const R& x, Model model) { return saturating(x, model, Function::tanh); }
  static R erf(const R& x, Model model) { return saturating(x, model, Function::erf); }

  static R sqrt(const R& x, Model model) {
    if (x.is(kInfinity)) return x;
    return within_domain(x, 0, x.regular && !less(x.low, 0.0), [&] {
      return finished(increasing(x, [](const N& v) { return apply(Function::sqrt, v); }), model);
    });
  }

  static R rsqrt(const R& x, Model model) {
    const auto minus = [](const N& v) { return N(-1) / apply(Function::sqrt, v); };
    return within_domain(x, 0, x.regular && less(0.0, x.low),
                         [&] { return finished(increasing(x, minus).negated(), model); });
  }

  /// By a library's pow, by repeated products, or under `fast` as exp2(y * log2(x)). No contract
  /// allows the NaN which that formula gives for a whole power of a negative number.
  static R pow(const R& x, const R& y, Model model) {
    if (!x.regular || !y.regular) return R::anything();
    const double power = nearest(y.low);
    if (y.is(0)) return R::of(1);
    if (x.is(0) && power > 0) return x;
    if (less(x.high, N(0)) && y.is_point()) {
      if (power != std::floor(power)) return R::nan();
      const R size = pow(x.negated(), y, model);
      return std::fmod(power, 2) == 0 ? size : size.negated();
    }
    if (!less(N(0), x.low)) return R::anything();
    const R logarithm = increasing(x, [](const N& v) { return apply(Function::log, v); });
    const R exponent = OpenProduct<N>::of(logarithm.widened(N(model.intrinsic)))
                           .times(OpenProduct<N>::of(y), model)
                           .value;
    const R result = exp(exponent, model);
    // The least term keeps a result that is exactly a tie from being decided by MPFR's own error.
    const double products = std::min(std::abs(power), 64.0) * model.unit + 0x1p-600;
    return result.regular ? limited(result.widened_relatively(products), model) : R::anything();
  }

  /// As 1 / (1 + exp(-x)), through exp2, or as (1 + tanh(x / 2)) / 2.
  static R sigmoid(const R& x, Model model) {
    if (!x.regular) return R::anything();
    const R exact = increasing(x.widened_relatively(4 * model.unit),
                               [&](const N& v) { return N(1) / (bounded_exp(-v, model) + 1.0); });
    return finished(exact.widened_relatively(6 * model.unit), model,
                    N(model.near_zero + model.rough_tanh / 2));
  }

  // silu and the two gelus return open products, since a kernel may multiply by a gate at any
  // point.
  static OpenProduct<N> silu(const R& x, Model model) {
    return x.regular ? times(model, x, sigmoid(x, model), R::of(1)) : OpenProduct<N>{R::anything()};
  }

  static OpenProduct<N> gelu(const R& x, Model model) {
    if (!x.regular) return {R::anything()};
    const R scaled = scaled_by(x, apply(Function::sqrt, N(0.5)), model);
    // With no rounding to allow for, the sum is taken in a form that does not cancel.
    const N far = std::sqrt(model.exp_limit);
    const auto tail = [&](const N& v) { return apply(Function::erfc, max(min(-v, far), -far)); };
    return times(
        model, R::of(0.5), x,
        model.unit == 0 ? increasing(scaled, tail) : plus(R::of(1), erf(scaled, model), model));
  }

  static OpenProduct<N> gelu_by_tanh(const R& x, Model model) {
    if (!x.regular) return {R::anything()};
    const N cubic = N(44715) / N(1e6);
    // The constants are rounded, and so is each of the five operations.
    const R inner = increasing(x, [&](const N& v) {
                      return v + cubic * v * v * v;
                    }).widened_relatively(8 * model.unit);
    const N pi = N(std::numbers::pi) + N(1.2246467991473532e-16);
    const R scaled = scaled_by(inner, apply(Function::sqrt, N(2) / pi), model);
    if (model.unit == 0)
      return times(model, x, sigmoid(R::between(scaled.low * N(2), scaled.high * N(2)), model));
    return times(model, R::of(0.5), x, plus(R::of(1), tanh(scaled, model), model));
  }

 private:
  static N ln2() { return apply(Function::log, N(2)); }

  template <class F>
  static R increasing(const R& x, F&& function) {
    const N low = function(x.low);
    return {low, x.is_point() ? low : function(x.high)};
  }

  // Among subnormals, a few ULP are no longer in proportion to the result.
  static N subnormal_error(const R& exact, Model model) {
    return select(exact.equals(0.0), N(0), N(model.elementary * model.tiny));
  }

  static R finished(const R& exact, Model model) {
    return limited(exact.widened_relatively(model.elementary), model);
  }

  static R finished(const R& exact, Model model, const N& absolute_error) {
    return limited(exact.widened_relatively(model.elementary).widened(absolute_error), model);
  }

  // By multiplying with the rounded constant, or dividing by its reciprocal.
  static R scaled_by(const R& x, const N& factor, Model model) {
    return limited(R::between(x.low * factor, x.high * factor).widened_relatively(6 * model.unit),
                   model);
  }

  // For a function that is defined above `edge`. `bound` is its range where x `is_inside`.
  template <class Condition, class Bound>
  static R within_domain(const R& x, double edge, Condition is_inside, Bound&& bound) {
    return choose(is_inside, bound, [&] {
      const bool all_below = !x.may_be_nan && everywhere(less(x.high, edge));
      return x.is_nan() || all_below ? R::nan() : R::anything();
    });
  }

  static R exponential(const R& x, Model model, Function function, const N& scale) {
    if (x.is_nan() || x.is(kInfinity)) return x;
    if (x.is(-kInfinity)) return R::of(function == Function::exp ? 0 : -1);
    if (!x.regular) return R::anything();
    const auto of = [&](const N& v) { return bounded_exp(v * scale, model, function); };
    R exact = increasing(x.widened_relatively(model.exp_slope), of);
    if (function == Function::expm1)
      return finished(exact, model, N(model.intrinsic) + subnormal_error(exact, model));
    exact.high = exact.high + subnormal_error(exact, model);
    return finished(exact, model);
  }

  static R logarithm(const R& x, Model model, Function function, double pole, const N& divisor) {
    if (x.is(kInfinity)) return x;
    if (x.is(pole)) return R::of(-kInfinity);

    const auto of = [&](const N& v) { return apply(function, v) / divisor; };
    return within_domain(x, pole, x.regular && less(pole, x.low), [&] {
      const R exact = increasing(x, of);
      return finished(exact, model, N(model.intrinsic) + subnormal_error(exact, model));
    });
  }

  static R periodic(const R& x, Model model, Function function) {
    if (!x.regular) return x.is_nan() || x.is_infinite() ? R::nan() : R::anything();
    const N centre = apply(function, x.middle());
    return finished(R::between(centre, centre).widened(min(x.radius(), N(2))), model,
                    max(x.largest(), N(1)) * N(model.intrinsic) + subnormal_error(x, model));
  }

  // These are often built from exp, which leaves an absolute error near zero.
  static R saturating(const R& x, Model model, Function function) {
    if (!x.regular) return R::anything();
    const R exact = increasing(x, [&](const N& v) { return apply(function, v); });
    return finished(exact.widened_relatively(function == Function::tanh ? model.rough_tanh : 0),
                    model, N(model.near_zero));
  }
};

}  // namespace kerncheck::oracle
