#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "oracle/elementwise.hpp"

namespace kerncheck::oracle {

// Conventions, in the order of their words in a spec.
enum class Nan : uint8_t { any, propagate, ignore };
enum class Masked : uint8_t { any, zero, nan };

/// A search for a maximum may start from -inf, or from any finite stand-in up to this.
inline constexpr double kLowestSentinel = -1e4;

/// The rules for functions of a whole row. Each bounds a family of algorithms, not one formula.
template <class N>
struct Rowwise {
  using R = Range<N>;
  using Row = std::vector<R>;
  using Rules = const Arithmetic&;
  using E = Elementwise<N>;

  /// With a NaN in the row, or nothing but -inf, the answer depends on how the search began.
  static R maximum(const Row& x, Nan convention) {
    R best = R::of(-kInfinity);
    bool has_nan = false;
    for (const R& value : x) {
      if (value.may_be_nan && (convention == Nan::any || !value.is_nan())) return R::anything();
      has_nan |= value.is_nan();
      if (!value.is_nan()) best = E::maximum(best, value);
    }
    if (has_nan && convention == Nan::propagate) return R::nan();
    return best.is(-kInfinity) ? R::spanning(-kInfinity, kLowestSentinel, has_nan) : best;
  }

  /// The result for a row with nothing to attend to. `uniform` is that of equal weights.
  static R when_masked(Masked convention, const R& uniform) {
    if (convention == Masked::any) return hull(hull(uniform, R::of(0)), R::nan());
    return convention == Masked::zero ? R::of(0) : R::nan();
  }

  static Row mean(const Row& x, Rules rules) {
    const std::optional<Centre> centre = centre_of(x, rules);
    return {centre ? limited(R::between(centre->mean, centre->mean).widened(centre->error), rules)
                   : R::anything()};
  }

  /// On a sum of `live` exponentials, and on a quotient by it. An online algorithm rescales the
  /// sum, with an exp and a multiply, for each new maximum.
  static double weighing_error(double live, Rules rules) {
    return compounded(rules.accumulated(live) + live * 9 * rules.inner_unit + 3 * rules.elementary +
                      6 * rules.unit);
  }

  static Row softmax(const Row& x, Masked convention, Rules rules) {
    if (std::ranges::all_of(x, [](const R& value) { return value.is(-kInfinity); })) {
      const R uniform = R::of(1.0 / static_cast<double>(x.size())).widened_relatively(0x1p-6);
      return Row(x.size(), when_masked(convention, uniform));
    }
    const std::optional<Weights> weights = weights_of(x, rules);
    if (!weights) return Row(x.size(), R::anything());
    const N least = N(1 - weights->error) / weights->sum.high;
    const N most = N(1 + weights->error) / weights->sum.low;
    const N flushed = most * N(2 * rules.tiny);
    Row result;
    result.reserve(x.size());
    for (const R& weight : weights->each) {
      result.push_back(
          limited(R::between(max(weight.low * least - flushed, N(0)), weight.high * most + flushed),
                  rules));
    }
    return result;
  }

  static Row logsumexp(const Row& x, Rules rules) {
    const std::optional<Weights> weights = weights_of(x, rules);
    if (!weights) return {R::anything()};
    const R log_sum = E::log(weights->sum.widened_relatively(weights->error), rules);
    const N& peak = weights->peak;
    const R exact = R::between(peak + log_sum.low, peak + log_sum.high);
    return {limited(exact.widened((abs(peak) + log_sum.largest()) * N(2 * rules.unit)), rules)};
  }

  static Row log_softmax(const Row& x, Rules rules) {
    const R shift = logsumexp(x, rules)[0].negated();
    Row result;
    for (const R& value : x) {
      const R shifted = E::plus(value, shift, rules);
      result.push_back(shifted.regular ? limited(shifted.widened_relatively(4 * rules.unit), rules)
                                       : shifted);
    }
    return result;
  }

  /// A row's deviations, and what they are multiplied by. Both are anything if it may overflow.
  struct Normalised {
    Row deviations;
    R scale = R::anything();
  };

  static Normalised by_root_mean_square(const Row& x, double eps, Rules rules) {
    R squares = R::of(0);
    for (const R& value : x) {
      if (!value.regular) return {Row(x.size(), R::anything())};
      const N least = value.smallest();
      const N most = value.largest();
      squares = R::between(squares.low + least * least, squares.high + most * most);
    }
    return {x, inverse_root(squares, N(0), x.size(), eps, rules)};
  }

  /// In two passes, or by Welford's updates and merges. E[x^2] - E[x]^2 is not among them.
  static Normalised by_variance(const Row& x, double eps, Rules rules) {
    const std::optional<Centre> centre = centre_of(x, rules);
    if (!centre) return {Row(x.size(), R::anything())};
    Normalised result;
    N squares = 0;
    for (const R& value : x) {
      const N deviation = value.middle() - centre->mean;
      squares = squares + deviation * deviation;
      result.deviations.push_back(R::between(deviation, deviation)
                                      .widened(centre->error + value.radius())
                                      .widened_relatively(2 * rules.unit));
    }
    result.scale = inverse_deviation(squares, centre->error, x.size(), eps, rules);
    return result;
  }

  // The rest that is public takes a row's sums, however they were found.

  /// Moving each running mean by e moves the variance by at most 4 e (sigma + e).
  static R inverse_deviation(const N& squares, const N& mean_error, size_t count, double eps,
                             Rules rules) {
    const N sigma = apply(Function::sqrt, squares / N(static_cast<double>(count)));
    const N drift = N(4) * mean_error * (sigma + mean_error);
    return inverse_root(R::between(squares, squares), drift, count, eps, rules);
  }

  struct Centre {
    N mean;
    N error;
  };

  // The error covers a sum divided at the end, terms divided first, and running means. Each of the
  // n steps of those makes at most eight roundings of size S / n, where S is the sum of magnitudes.
  static std::optional<Centre> centre_from(const N& sum, const N& magnitudes, const N& widest,
                                           double n, Rules rules) {
    const double growth = compounded(rules.accumulated(n));
    if (n == 0 || std::isinf(growth) || less(N(rules.huge / 2), magnitudes)) return std::nullopt;
    const double stored = rules.narrow_unit == 0 ? 0 : (growth + 4 * rules.unit) / n;
    return Centre{sum / N(n), magnitudes * N(8 * rules.inner_unit * (1 + growth) + stored) +
                                  widest + N(2 * n * rules.tiny)};
  }

  static R inverse_root(const R& squares, const N& drift, size_t count, double eps, Rules rules) {
    const auto n = static_cast<double>(count);
    const double growth = compounded(rules.accumulated(n) + 12 * rules.unit);
    if (count == 0 || std::isinf(growth) || less(N(rules.huge / 4), squares.high + drift * N(n))) {
      return R::anything();
    }
    const R mean = R::between(squares.low / N(n), squares.high / N(n))
                       .widened(drift + N(2 * rules.tiny))
                       .widened_relatively(growth);
    const R shifted =
        E::plus(R::between(max(mean.low, N(0)), mean.high), E::constant(eps, rules), rules);
    // A square root and a division may stand in for rsqrt.
    const R root = E::rsqrt(shifted, rules);
    return root.regular ? root.widened_relatively(4 * rules.unit) : R::anything();
  }

 private:
  static std::optional<Centre> centre_of(const Row& x, Rules rules) {
    N sum = 0;
    N magnitudes = 0;
    N widest = 0;
    for (const R& value : x) {
      if (!value.regular) return std::nullopt;
      sum = sum + value.middle();
      magnitudes = magnitudes + value.largest();
      widest = max(widest, value.radius());
    }
    return centre_from(sum, magnitudes, widest, static_cast<double>(x.size()), rules);
  }

  struct Weights {
    Row each;  ///< exp(x - peak)
    R sum;
    N peak;
    double error;
  };

  // Nothing for a row with NaN or +inf, or with only -inf, where libraries differ.
  static std::optional<Weights> weights_of(const Row& x, Rules rules) {
    Weights result{.peak = -kInfinity};
    double live = 0;
    for (const R& value : x) {
      if (value.is(-kInfinity)) continue;
      if (!value.regular) return std::nullopt;
      result.peak = max(result.peak, value.high);
      ++live;
    }
    result.error = weighing_error(live, rules);
    if (live == 0 || result.error >= 1) return std::nullopt;
    result.each.reserve(x.size());
    for (const R& value : x) {
      result.each.push_back(value.regular ? weight(value, result.peak, rules) : R::of(0));
      const R& added = result.each.back();
      result.sum = R::between(result.sum.low + added.low, result.sum.high + added.high);
    }
    if (less(result.sum.low, N(0x1p-20))) return std::nullopt;
    return result;
  }

  // The difference is rounded, and may then be multiplied by a rounded log2(e).
  static R weight(const R& x, const N& peak, Rules rules) {
    N slack = (peak - x.low) * N(4 * rules.unit);
    if (rules.reorders) slack = slack + (abs(peak) + x.largest()) * N(4 * rules.unit);
    return R::between(E::bounded_exp(x.low - peak - slack, rules),
                      E::bounded_exp(x.high - peak + slack, rules));
  }
};

}  // namespace kerncheck::oracle
