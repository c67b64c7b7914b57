#include "oracle/evaluator.hpp"

#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

template <class N>
Made<N> apply_rule(Use<N> use) {
  static const Rules<N> rules = [] {
    Rules<N> all;
    for (const auto family : {arithmetic_rules<N>, discrete_rules<N>, row_rules<N>, order_rules<N>,
                              product_rules<N>, attention_rules<N>, quantization_rules<N>}) {
      all.merge(family());
    }
    return all;
  }();
  const OpDef* op = use.node().op;
  if (!op) return leaf(use);
  if (op->movement) return moved(use);
  if (op->picker) return picked(use);
  const auto rule = rules.find(op->name);
  if (rule == rules.end()) throw Unsupported("the oracle has no rule for {}", op->name);
  return rule->second(use);
}

// An MPFR number keeps its digits in an allocation of their own.
template <class N>
double inflation(const Arithmetic& rules) {
  return std::is_same_v<N, Big> ? 2 + rules.mpfr_bits / (8.0 * sizeof(Big)) : 1;
}

}  // namespace

template <class N>
Evaluator<N>::Evaluator(const Problem& problem, const Arithmetic& rules, double memory)
    : problem_(problem),
      rules_(rules),
      budget_(memory, inflation<N>(rules)),
      values_(problem.graph.nodes.size()) {}

template <class N>
Values<N>& Evaluator<N>::values(size_t node) {
  if (!values_[node]) values_[node] = apply_rule<N>({this, node});
  return *values_[node];
}

template class Evaluator<Ball>;
template class Evaluator<Big>;

}  // namespace kerncheck::oracle
