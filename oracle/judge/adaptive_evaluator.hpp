#pragma once

// Checks one element of an output, in the cheapest arithmetic that can decide.

#include "core/results/acceptance.hpp"
#include "oracle/intervals/evaluator.hpp"
#include "oracle/intervals/node_types.hpp"
#include "oracle/judge/output_verdict.hpp"
#include "oracle/numbers/ball.hpp"
#include "oracle/numbers/mpfr_number.hpp"
#include "oracle/strips/strip_evaluator.hpp"

namespace kerncheck::oracle {

/// Brackets an acceptance interval whose ends are known only roughly: `inner` is surely accepted,
/// and nothing outside `outer` is. For MpfrNumber the two are equal.
struct AcceptanceBounds {
  Acceptance inner, outer;
};

// An 8-bit float that overflows may saturate, or become NaN.
inline Acceptance with_overflow_conventions(Acceptance accepted, const DTypeInfo& type) {
  if (type.bits > 8 || (std::isfinite(accepted.low) && std::isfinite(accepted.high)))
    return accepted;
  return {std::min(accepted.low, type.highest()), std::max(accepted.high, type.lowest()), true};
}

template <class N>
AcceptanceBounds acceptance_bounds(const Range<N>& range, const DTypeInfo& type,
                                   bool states_overflow) {
  const RoundedBounds low = roundings(range.low, type.format ? *type.format : kF64);
  const RoundedBounds high = roundings(range.high, type.format ? *type.format : kF64);
  if (!type.format && (!range.regular || low.low < type.lowest() || high.high > type.highest())) {
    return {kAnything, kAnything};
  }
  if (states_overflow)
    return {{low.high, high.low, range.may_be_nan}, {low.low, high.high, range.may_be_nan}};
  return {with_overflow_conventions({low.high, high.low, range.may_be_nan}, type),
          with_overflow_conventions({low.low, high.high, range.may_be_nan}, type)};
}

// Behind a few products in a row, one element depends on nearly the whole graph, so MPFR cannot
// judge it alone. For a block of a real model that would take minutes.
inline bool is_too_deep_for_mpfr(const BoundGraph& bound, size_t node) {
  constexpr int kDeep = 2;
  constexpr double kMostWork = 5e4;
  if (bound.binding.work <= kMostWork) return false;
  std::vector<int> products(node + 1);
  for (size_t number = 0; number <= node; ++number) {
    const Node& own = bound.graph.nodes[number];
    for (const size_t input : own.inputs)
      products[number] = std::max(products[number], products[input]);
    products[number] += own.op && own.op->multiplications ? 1 : 0;
  }
  return products[node] >= kDeep;
}

// Puts a question about one output to the float64 evaluator, and to the MPFR one if float64 cannot
// decide it. Where the graph is too deep for that, the question gets a noncommittal answer.
class AdaptiveEvaluator {
 public:
  AdaptiveEvaluator(const BoundGraph& bound, const std::string& output, const Contract& contract,
                    double memory, bool mpfr_only, const Evaluator<Ball>::Decorator& decorate = {})
      : states_overflow(
            bound.binding.attributes[bound.graph.origin(bound.graph.outputs.at(output))].flag(
                "overflow")),
        node_(bound.graph.outputs.at(output)),
        model_(error_model_for(bound, output, contract)),
        mpfr_only_(mpfr_only || (model_.huge > kF32.max_finite() &&
                                 bound.test.tensors.at(output).tensor.dtype == DType::f64)),
        has_mpfr_(mpfr_only_ || !is_too_deep_for_mpfr(bound, node_)),
        fast_(bound, model_, has_mpfr_ ? memory : 2 * memory,
              decorate),  // It may have the other's share.
        slow_(bound, model_, memory),
        memory_(has_mpfr_ ? memory : 2 * memory) {}

  // Null if strips do not suit the case. Nothing may be rejected on their word.
  NodeValues<Strip>* strips() {
    if (!strips_ && !mpfr_only_ && StripEvaluator::suits(fast_.bound(), model_, memory_))
      strips_.emplace(fast_.bound(), model_, memory_);
    return strips_ ? &strips_->strips(node_) : nullptr;
  }

  // Asks about an element that the strips left out, and reuses their work on the rest of the graph.
  template <class Question>
  auto ask_roughly(Question&& question)
      -> std::optional<decltype(question(std::declval<NodeValues<Ball>&>()))> {
    try {
      return strips_ ? std::optional(question(strips_->elements(node_))) : std::nullopt;
    } catch (const Undecided&) {
      return std::nullopt;
    }
  }

  template <class Question, class Answer>
  Answer ask(Question&& question, const Answer& noncommittal) {
    try {
      return mpfr_only_ ? ask_mpfr(question) : question(fast_.values(node_));
    } catch (const Undecided&) {
      return has_mpfr_ ? ask_mpfr(question) : noncommittal;
    }
  }

  template <class Question>
  auto ask_mpfr(Question&& question) {
    used_mpfr = true;
    MpfrNumber::set_precision(model_.mpfr_bits);
    return question(slow_.values(node_));
  }

  [[nodiscard]] const ErrorModel& model() const { return model_; }
  [[nodiscard]] bool has_mpfr() const { return has_mpfr_; }

  bool states_overflow;  // The output is a cast that picks its convention.
  bool used_mpfr = false;

 private:
  size_t node_;
  ErrorModel model_;
  bool mpfr_only_;
  bool has_mpfr_;
  Evaluator<Ball> fast_;
  Evaluator<MpfrNumber> slow_;
  double memory_;
  std::optional<StripEvaluator> strips_;
};

template <class N>
std::pair<Acceptance, bool> check_element(NodeValues<N>& values, const Tensor& got, int64_t i,
                                          bool states_overflow) {
  const DTypeInfo& type = info(got.dtype);
  const Range<N> range = values.range(i);
  const AcceptanceBounds window = acceptance_bounds(range, type, states_overflow);
  const double value = type.decode(got.bits(i));
  bool holds = window.outer.accepts(value);
  if (holds != window.inner.accepts(value)) throw Undecided{};
  if (holds && !type.format && !window.outer.nan && std::abs(value) >= 0x1p53) {
    const N whole = whole_number<N>(type.decode_integer(got.bits(i)));
    holds = !less(whole, range.low) && !less(range.high, whole);
  }
  return {window.outer, holds};
}

}  // namespace kerncheck::oracle
