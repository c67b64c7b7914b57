#include "oracle/intervals/evaluator.hpp"

#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

template <class N>
RuleTable<N> all_rules() {
  RuleTable<N> all;
  for (const auto family : {arithmetic_rules<N>, discrete_rules<N>, row_rules<N>, product_rules<N>})
    all.merge(family());
  if constexpr (!kIsStrip<N>) {
    for (const auto family : {order_rules<N>, attention_rules<N>, quantization_rules<N>})
      all.merge(family());
  }
  return all;
}

template <class N>
ValuesPtr<N> apply_rule(RuleContext<N> context) {
  static const RuleTable<N> table = all_rules<N>();
  const OpDef* op = context.node().op;
  if (!op) return leaf(context);
  if (op->movement) return moved(context);
  if (const auto rule = table.find(op->name); rule != table.end()) return rule->second(context);
  if constexpr (kIsStrip<N>) {
    return nullptr;
  } else {
    if (!op->picker) throw Unsupported("the oracle has no rule for {}", op->name);
    return picked(context);
  }
}

// An MPFR number keeps its digits in an allocation of their own.
template <class N>
double inflation(const ErrorModel& model) {
  return std::is_same_v<N, MpfrNumber> ? 2 + model.mpfr_bits / (8.0 * sizeof(MpfrNumber)) : 1;
}

}  // namespace

template <class N>
Evaluator<N>::Evaluator(const BoundGraph& bound, const ErrorModel& model, double memory,
                        Decorator decorate)
    : bound_(bound),
      model_(model),
      budget_(memory, inflation<N>(model)),
      values_(bound.graph.nodes.size()),
      decorate_(std::move(decorate)),
      readings_(kIsStrip<N> ? readings(bound) : std::vector<Reading>()) {}

template <class N>
NodeValues<N>& Evaluator<N>::values(size_t node) {
  if (!values_[node]) {
    ValuesPtr<N> own = apply_rule<N>({this, node});
    values_[node] = decorate_ ? decorate_(node, std::move(own)) : std::move(own);
  }
  return *values_[node];
}

template class Evaluator<Strip>;
template class Evaluator<Ball>;
template class Evaluator<MpfrNumber>;

}  // namespace kerncheck::oracle
