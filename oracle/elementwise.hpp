#pragma once

#include <numbers>

#include "oracle/product.hpp"
#include "oracle/tally.hpp"

namespace kerncheck::oracle {

/// The rules for functions of one element.
template <class N>
struct Elementwise {
  using R = Range<N>;
  using Rules = const Arithmetic&;

  static R constant(double value, Rules rules) { return rounded_once(R::of(value), rules); }

  static R plus(const R& a, const R& b, Rules rules) {
    Tally<N> sum = Tally<N>::of(a);
    sum.add(Tally<N>::of(b));
    return sum.settle(rules);
  }

  /// A bias may be folded into a shift, as in x * scale + (bias - mean * scale), and so be rounded.
  static R biased(const R& x, const R& bias, Rules rules) {
    return plus(x, bias.regular ? bias.widened_relatively(2 * rules.unit) : bias, rules);
  }

  template <class... More>
  static Product<N> times(Rules rules, const R& first, const More&... more) {
    Product<N> product = Product<N>::of(first);
    ((product = product.times(Product<N>::of(more), rules)), ...);
    return product;
  }

  /// exp, of an argument kept where the result still fits a double.
  static N bounded_exp(const N& x, Rules rules, Function function = Function::exp) {
    return apply(function, max(min(x, N(rules.exp_limit)), N(-rules.exp_limit)));
  }

  static R absolute(const R& x, Rules /*rules*/) {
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

  static R square(const R& x, Rules rules) {
    const R size = absolute(x, rules);
    return x.is_infinite() ? size : times(rules, size, size).settle(rules);
  }

  static R exp(const R& x, Rules rules) { return exponential(x, rules, Function::exp, N(1)); }
  static R expm1(const R& x, Rules rules) { return exponential(x, rules, Function::expm1, N(1)); }
  static R exp2(const R& x, Rules rules) { return exponential(x, rules, Function::exp, ln2()); }
  static R log(const R& x, Rules rules) { return logarithm(x, rules, Function::log, 0, N(1)); }
  static R log2(const R& x, Rules rules) { return logarithm(x, rules, Function::log, 0, ln2()); }
  static R log1p(const R& x, Rules rules) { return logarithm(x, rules, Function::log1p, -1, N(1)); }
  static R sin(const R& x, Rules rules) { return periodic(x, rules, Function::sin); }
  static R cos(const R& x, Rules rules) { return periodic(x, rules, Function::cos); }
  static R tanh(const R& x, Rules rules) { return saturating(x, rules, Function::tanh); }
  static R erf(const R& x, Rules rules) { return saturating(x, rules, Function::erf); }

  static R sqrt(const R& x, Rules rules) {
    if (x.is(kInfinity)) return x;
    if (!x.regular || less(x.low, N(0))) return outside_domain(x, 0);
    return finished(increasing(x, [](const N& v) { return apply(Function::sqrt, v); }), rules);
  }

  static R rsqrt(const R& x, Rules rules) {
    if (!x.regular || !less(N(0), x.low)) return outside_domain(x, 0);
    const auto minus = [](const N& v) { return N(-1) / apply(Function::sqrt, v); };
    return finished(increasing(x, minus).negated(), rules);
  }

  /// By a library's pow, by repeated products, or under `fast` as exp2(y * log2(x)).
  static R pow(const R& x, const R& y, Rules rules) {
    if (!x.regular || !y.regular) return R::anything();
    const double power = nearest(y.low);
    if (y.is(0)) return R::of(1);
    if (x.is(0) && power > 0) return x;
    if (less(x.high, N(0)) && y.is_point() && !rules.reorders) {
      if (power != std::floor(power)) return R::nan();
      const R size = pow(x.negated(), y, rules);
      return std::fmod(power, 2) == 0 ? size : size.negated();
    }
    if (!less(N(0), x.low)) return R::anything();
    const R logarithm = increasing(x, [](const N& v) { return apply(Function::log, v); });
    const R exponent =
        Product<N>::of(logarithm.widened(N(rules.intrinsic))).times(Product<N>::of(y), rules).value;
    const R result = exp(exponent, rules);
    // The least term keeps a result that is exactly a tie from being decided by MPFR's own error.
    const double products = std::min(std::abs(power), 64.0) * rules.unit + 0x1p-600;
    return result.regular ? limited(result.widened_relatively(products), rules) : R::anything();
  }

  /// As 1 / (1 + exp(-x)), through exp2, or as (1 + tanh(x / 2)) / 2.
  static R sigmoid(const R& x, Rules rules) {
    if (!x.regular) return R::anything();
    const R exact = increasing(x.widened_relatively(4 * rules.unit),
                               [&](const N& v) { return N(1) / (N(1) + bounded_exp(-v, rules)); });
    return finished(exact.widened_relatively(6 * rules.unit), rules,
                    N(rules.near_zero + rules.rough_tanh / 2));
  }

  // These three stay open, since a kernel may take in a gate at any point.
  static Product<N> silu(const R& x, Rules rules) {
    return x.regular ? times(rules, x, sigmoid(x, rules), R::of(1)) : Product<N>{R::anything()};
  }

  static Product<N> gelu(const R& x, Rules rules) {
    if (!x.regular) return {R::anything()};
    const R scaled = scaled_by(x, apply(Function::sqrt, N(0.5)), rules);
    // With no rounding to allow for, the sum is taken in a form that does not cancel.
    const N far = std::sqrt(rules.exp_limit);
    const auto tail = [&](const N& v) { return apply(Function::erfc, max(min(-v, far), -far)); };
    return times(
        rules, R::of(0.5), x,
        rules.unit == 0 ? increasing(scaled, tail) : plus(R::of(1), erf(scaled, rules), rules));
  }

  static Product<N> gelu_by_tanh(const R& x, Rules rules) {
    if (!x.regular) return {R::anything()};
    const N cubic = N(44715) / N(1e6);
    // The constants are rounded, and so is each of the five operations.
    const R inner = increasing(x, [&](const N& v) {
                      return v + cubic * v * v * v;
                    }).widened_relatively(8 * rules.unit);
    const N pi = N(std::numbers::pi) + N(1.2246467991473532e-16);
    const R scaled = scaled_by(inner, apply(Function::sqrt, N(2) / pi), rules);
    if (rules.unit == 0)
      return times(rules, x, sigmoid(R::between(scaled.low * N(2), scaled.high * N(2)), rules));
    return times(rules, R::of(0.5), x, plus(R::of(1), tanh(scaled, rules), rules));
  }

 private:
  static N ln2() { return apply(Function::log, N(2)); }

  template <class F>
  static R increasing(const R& x, F&& function) {
    const N low = function(x.low);
    return R::between(low, x.is_point() ? low : function(x.high));
  }

  // Among subnormals, a few ULP are no longer in proportion to the result.
  static N subnormal_error(const R& exact, Rules rules) {
    return exact.is(0) ? 0 : rules.elementary * rules.tiny;
  }

  static R finished(const R& exact, Rules rules, const N& absolute_error = N(0)) {
    return limited(exact.widened_relatively(rules.elementary).widened(absolute_error), rules);
  }

  // By multiplying with the rounded constant, or dividing by its reciprocal.
  static R scaled_by(const R& x, const N& factor, Rules rules) {
    return limited(R::between(x.low * factor, x.high * factor).widened_relatively(6 * rules.unit),
                   rules);
  }

  static R outside_domain(const R& x, double edge) {
    const bool all_below = !x.may_be_nan && less(x.high, N(edge));
    return x.is_nan() || all_below ? R::nan() : R::anything();
  }

  static R exponential(const R& x, Rules rules, Function function, const N& scale) {
    if (x.is_nan() || x.is(kInfinity)) return x;
    if (x.is(-kInfinity)) return R::of(function == Function::exp ? 0 : -1);
    if (!x.regular) return R::anything();
    const auto of = [&](const N& v) { return bounded_exp(v * scale, rules, function); };
    R exact = increasing(x.widened_relatively(rules.exp_slope), of);
    if (function == Function::expm1)
      return finished(exact, rules, N(rules.intrinsic) + subnormal_error(exact, rules));
    exact.high = exact.high + subnormal_error(exact, rules);
    return finished(exact, rules);
  }

  static R logarithm(const R& x, Rules rules, Function function, double pole, const N& divisor) {
    if (x.is(kInfinity)) return x;
    if (x.is(pole)) return R::of(-kInfinity);
    if (!x.regular || !less(N(pole), x.low)) return outside_domain(x, pole);
    const auto of = [&](const N& v) { return apply(function, v) / divisor; };
    const R exact = increasing(x, of);
    return finished(exact, rules, N(rules.intrinsic) + subnormal_error(exact, rules));
  }

  static R periodic(const R& x, Rules rules, Function function) {
    if (!x.regular) return x.is_nan() || x.is_infinite() ? R::nan() : R::anything();
    const N centre = apply(function, x.middle());
    return finished(R::between(centre, centre).widened(min(x.radius(), N(2))), rules,
                    max(x.largest(), N(1)) * N(rules.intrinsic) + subnormal_error(x, rules));
  }

  // These are often built from exp, which leaves an absolute error near zero.
  static R saturating(const R& x, Rules rules, Function function) {
    if (!x.regular) return R::anything();
    const R exact = increasing(x, [&](const N& v) { return apply(function, v); });
    return finished(exact.widened_relatively(function == Function::tanh ? rules.rough_tanh : 0),
                    rules, N(rules.near_zero));
  }
};

}  // namespace kerncheck::oracle
