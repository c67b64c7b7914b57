#pragma once

// Bounds for the ops that read a whole row: maxima, means, softmax and the norms.

#include <algorithm>
#include <optional>

#include <vector>

#include "oracle/intervals/elementwise.hpp"
#include "oracle/intervals/row.hpp"

namespace kerncheck::oracle {

/// What a maximum does with NaN, in the order of the words that `nan=` takes. `any` allows each.
enum class Nan : uint8_t { any, propagate, ignore };
/// What a softmax gives for a row of only -inf, in the order of the words that `masked=` takes.
enum class Masked : uint8_t { any, zero, nan };

/// A search for a maximum may start from -inf, or from any finite stand-in up to this.
inline constexpr double kLowestSentinel = -1e4;

/// Interval versions of the functions of a whole row. Each bound covers a family of sound
/// algorithms, such as two-pass and online softmax, and not just one formula.
template <class N>
struct Rowwise {
  using R = Range<N>;
  using Row = oracle::Row<N>;
  using Model = const ErrorModel&;
  using E = Elementwise<N>;

  /// With a NaN in the row, or nothing but -inf, the answer depends on how the search began.
  static R maximum(const Row& x, Nan convention) {
    if (x.length > 0 && x.is_regular()) return {x.greatest(&R::low), x.greatest(&R::high)};
    R best = R::of(-kInfinity);
    bool has_nan = false;
    for (const R& value : x.items) {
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

  static R mean(const Row& x, Model model) {
    const std::optional<Centre> centre = centre_of(x, model);
    return centre ? limited(R{centre->mean, centre->mean}.widened(centre->error), model)
                  : R::anything();
  }

  /// The relative error of a sum of `live` exponentials, and of a quotient by that sum. An online
  /// algorithm rescales the sum, with an exp and a multiply, for each new maximum.
  static double softmax_error(double live, Model model) {
    return compounded(model.accumulated(live) + live * 9 * model.inner_unit + 3 * model.elementary +
                      6 * model.unit);
  }

  static Row softmax(const Row& x, Masked convention, Model model) {
    if (std::ranges::all_of(x.items, [](const R& value) { return value.is(-kInfinity); })) {
      const R uniform = R::of(1.0 / static_cast<double>(x.length)).widened_relatively(0x1p-6);
      return x.filled(when_masked(convention, uniform));
    }
    const std::optional<Weights> weights = weights_of(x, model);
    if (!weights) return x.filled(R::anything());
    const N least = N(1 - weights->error) / weights->sum.high;
    const N most = N(1 + weights->error) / weights->sum.low;
    const N flushed = most * (2 * model.tiny);
    return weights->each.map([&](const R& weight) {
      return limited(R{max(weight.low * least - flushed, 0.0), weight.high * most + flushed},
                     model);
    });
  }

  static R logsumexp(const Row& x, Model model) {
    const std::optional<Weights> weights = weights_of(x, model);
    if (!weights) return R::anything();
    const R log_sum = E::log(weights->sum.widened_relatively(weights->error), model);
    const N& peak = weights->peak;
    const R exact{peak + log_sum.low, peak + log_sum.high};
    return limited(exact.widened((abs(peak) + log_sum.largest()) * (2 * model.unit)), model);
  }

  static Row log_softmax(const Row& x, Model model) {
    const R shift = logsumexp(x, model).negated();
    return x.map([&](const R& value) {
      const R shifted = E::plus(value, shift, model);
      return shifted.regular ? limited(shifted.widened_relatively(4 * model.unit), model) : shifted;
    });
  }

  /// A norm before its last product: each element's deviation, and the factor that scales them all.
  /// Both are unbounded if the row may overflow.
  struct Normalised {
    Row deviations;
    R scale = R::anything();
  };

  static Normalised by_root_mean_square(const Row& x, double eps, Model model) {
    if (!x.is_regular()) return {x.filled(R::anything())};
    const R squares{x.sum([](const R& value) { return squared(value.smallest()); }),
                    x.sum([](const R& value) { return squared(value.largest()); })};
    return {x, inverse_root(squares, N(0), x.length, eps, model)};
  }

  /// In two passes, or by Welford's updates and merges. E[x^2] - E[x]^2 is not among them.
  static Normalised by_variance(const Row& x, double eps, Model model) {
    const std::optional<Centre> centre = centre_of(x, model);
    if (!centre) return {x.filled(R::anything())};
    const N squares = x.sum([&](const R& value) { return squared(value.middle() - centre->mean); });
    // Moving each running mean by e moves the variance by at most 4 e (sigma + e).
    const N sigma = apply(Function::sqrt, squares / N(static_cast<double>(x.length)));
    const N drift = centre->error * 4.0 * (sigma + centre->error);
    const N above = centre->mean + centre->error, below = centre->mean - centre->error;
    const auto deviation = [&](const R& value) {
      return R{value.low - above, value.high - below}.widened_relatively(2 * model.unit);
    };
    return {x.map(deviation), inverse_root({squares, squares}, drift, x.length, eps, model)};
  }

 private:
  static N squared(const N& x) { return x * x; }

  /// A row's exact mean, and how far a computed mean may lie from it.
  struct Centre {
    N mean;
    N error;
  };

  // The error covers a sum divided at the end, terms divided first, and running means. Each of the
  // n steps of those makes at most eight roundings of size S / n, where S is the sum of magnitudes.
  static std::optional<Centre> centre_of(const Row& x, Model model) {
    if (x.length == 0 || !x.is_regular()) return std::nullopt;
    const auto n = static_cast<double>(x.length);
    const double growth = compounded(model.accumulated(n));
    const N magnitudes = x.sum(&R::largest);
    if (std::isinf(growth) || anywhere(less(model.huge / 2, magnitudes))) return std::nullopt;
    const double stored = model.narrow_unit == 0 ? 0 : (growth + 4 * model.unit) / n;
    return Centre{x.sum(&R::middle) / N(n),
                  magnitudes * (8 * model.inner_unit * (1 + growth) + stored) +
                      x.greatest(&R::radius) + 2 * n * model.tiny};
  }

  static R inverse_root(const R& squares, const N& drift, int64_t count, double eps, Model model) {
    const auto n = static_cast<double>(count);
    const double growth = compounded(model.accumulated(n) + 12 * model.unit);
    if (count == 0 || std::isinf(growth) ||
        anywhere(less(model.huge / 4, squares.high + drift * n))) {
      return R::anything();
    }
    const R mean = R{squares.low / N(n), squares.high / N(n)}
                       .widened(drift + 2 * model.tiny)
                       .widened_relatively(growth);
    const R shifted = E::plus({max(mean.low, 0.0), mean.high}, E::constant(eps, model), model);
    // A square root and a division may stand in for rsqrt.
    const R root = E::rsqrt(shifted, model);
    return root.regular ? root.widened_relatively(4 * model.unit) : R::anything();
  }

  /// The numerators of a softmax, their sum, and the relative error of dividing by that sum.
  struct Weights {
    Row each;  ///< exp(x - peak)
    R sum;
    N peak;
    double error;
  };

  // Nothing for a row with NaN or +inf, or with only -inf, where libraries differ.
  static std::optional<Weights> weights_of(const Row& x, Model model) {
    auto live = static_cast<double>(x.length);
    for (const R& value : x.items) {
      if (!value.regular && !value.is(-kInfinity)) return std::nullopt;
      live -= value.regular ? 0 : 1;
    }
    const double error = softmax_error(live, model);
    if (live == 0 || error >= 1) return std::nullopt;
    const N peak = x.greatest(&R::high);
    Row each = x.map(
        [&](const R& value) { return value.regular ? weight(value, peak, model) : R::of(0); });
    const R sum{each.sum(&R::low), each.sum(&R::high)};
    if (anywhere(less(sum.low, 0x1p-20))) return std::nullopt;
    return Weights{std::move(each), sum, peak, error};
  }

  // The difference is rounded, and may then be multiplied by a rounded log2(e).
  static R weight(const R& x, const N& peak, Model model) {
    const N distance = peak - x.low;
    const N slack =
        (model.reorders ? distance + abs(peak) + x.largest() : distance) * (4 * model.unit);
    return {E::bounded_exp(-(distance + slack), model),
            E::bounded_exp(x.high - peak + slack, model)};
  }
};

}  // namespace kerncheck::oracle
