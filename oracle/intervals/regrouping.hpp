#pragma once

// Bounds that hold for a formula's regroupings and distributions, and not only as it is written.
//
// a * (b + c) and a * b + a * c are equal, but round in different places. If b is close to -c, the
// first is nearly exact, while the second errs by a rounding of a * b. Both are sound. So a formula
// of sums and products is bounded as if it were multiplied out: the error is in proportion to the
// sum of the magnitudes of all the terms, |a b| + |a c|, which no regrouping changes. An element
// stays a single value only where all the terms, and every sum of them, are representable. An
// overflow is excused wherever some grouping could make one.
//
// Two things are never multiplied out, because that is how unstable methods arise. One is a centred
// value, such as x - mean(x) or x - max(x). The other is a square, of which only one factor is
// distributed. A variance taken as E[x^2] - E[x]^2 needs both, and so is still a finding.

#include <algorithm>

#include "oracle/intervals/bound_graph.hpp"
#include "oracle/intervals/node_values.hpp"

namespace kerncheck::oracle {

/// Whether a node subtracts from a value some reduction of that same value, or the reverse.
bool is_centring(const Graph& graph, size_t subtraction);

/// One factor of a product, as the sum of terms that it would be multiplied out into.
template <class N>
OpenSum<N> terms_of(const BroadcastInput<N>& factor, At<N> i, bool distributes) {
  OpenSum<N> terms = distributes ? factor.open_sum(i) : OpenSum<N>::of(factor.range(i));
  terms.peak = max(terms.peak, 1.0);
  return terms;
}

/// The product of two sums, multiplied out.
template <class N>
OpenSum<N> multiplied_out(const OpenSum<N>& a, const OpenSum<N>& b) {
  const auto is_special = [](const OpenSum<N>& sum) {
    return sum.unknown || sum.has_nan || sum.has_infinity || sum.has_minus_infinity;
  };
  if (is_special(a) || is_special(b)) return {.unknown = true};
  const Range<N> exact =
      OpenProduct<N>::multiply(Range<N>::between(a.low, a.high), Range<N>::between(b.low, b.high));
  // Nobody multiplies out two long sums, so their lengths add up and do not multiply.
  constexpr double kMostCrossTerms = 8;
  return {.low = exact.low,
          .high = exact.high,
          .magnitudes = a.magnitudes * b.magnitudes,
          .terms = min(a.terms * b.terms, a.terms + b.terms + kMostCrossTerms),
          .grain = grain_of_product(a.grain, b.grain),
          .accumulates = a.accumulates || b.accumulates,
          .has_products = a.has_products || b.has_products,
          .has_factors = true,
          .regroups = true,
          .peak = a.peak * b.peak};
}

/// Reads an operand of a linear op, such as a matmul or a mean, that is itself a sum or a product.
/// The op may be applied to each term apart, as in a @ c + b @ c for (a + b) @ c. What cancels
/// within the operand then meets the op's own roundings too, so each range is widened by those.
template <class N>
class LinearOperand {
 public:
  /// The op adds up `length` elements of the operand.
  LinearOperand(BroadcastInput<N> input, int64_t length, const ErrorModel& model)
      : input_(std::move(input)),
        model_(&model),
        regroups_(model.unit != 0 &&
                  (input_.form() == Form::sum || input_.form() == Form::product)),
        growth_(model.accumulated(static_cast<double>(length) + 1) / 2 + 2 * model.unit) {}

  /// An element, with what multiplying it out adds to the bounds of the op's result.
  struct Element {
    Range<N> range;
    Plain<N> grain = kAnyGrain;  ///< The least among its terms.
    Plain<N> peak = 0;           ///< See OpenSum::peak. Zero if there is nothing to multiply out.
  };

  [[nodiscard]] Element at(At<N> i) const {
    Range<N> range = input_.range(i);
    if (!regroups_ || !range.regular) return {range};
    const OpenSum<N> terms = input_.open_sum(i);
    if (const auto has_several = less(1.0, terms.terms); anywhere(has_several)) {
      const N cancelled = terms.magnitudes - max(-terms.low, terms.high);
      range = choose(
          has_several && less(nearest(terms.magnitudes) * kNegligible, nearest(cancelled)),
          [&] { return limited(range.widened(cancelled * growth_), *model_); },
          [&] { return range; });
    }
    return {range, terms.grain, max(terms.peak, 1.0)};
  }

 private:
  // So little cancellation is within the op's own bound, and may be the oracle's own rounding.
  static constexpr double kNegligible = 0x1p-20;

  BroadcastInput<N> input_;
  const ErrorModel* model_;
  bool regroups_;
  double growth_;
};

}  // namespace kerncheck::oracle
