// The rules for roundings, comparisons, logic and casts.

#include "oracle/intervals/step_functions.hpp"
#include "oracle/rules/selection.hpp"

namespace kerncheck::oracle {
namespace {

template <class N>
ValuesPtr<N> unary(RuleContext<N> context, std::function<Range<N>(const Range<N>&)> function) {
  return context.each([function = std::move(function), x = context.input(0)](At<N> i) {
    return function(x.range(i));
  });
}

template <class N>
ValuesPtr<N> binary(RuleContext<N> context,
                    std::function<Range<N>(const Range<N>&, const Range<N>&)> function) {
  return context.each([function = std::move(function), a = context.input(0),
                       b = context.input(1)](At<N> i) { return function(a.range(i), b.range(i)); });
}

template <class N, auto step>
ValuesPtr<N> stepped(RuleContext<N> context) {
  return unary<N>(context, [](const Range<N>& x) { return StepFunctions<N>::rising(x, step); });
}

template <class N>
ValuesPtr<N> round(RuleContext<N> context) {
  return unary<N>(context, [ties = context.template word<Ties>("ties")](const Range<N>& x) {
    return StepFunctions<N>::rising(
        x, [&](const N& end) { return StepFunctions<N>::to_nearest(end, ties); });
  });
}

template <class N, auto relation, bool swaps = false, bool negates = false>
ValuesPtr<N> compare(RuleContext<N> context) {
  return binary<N>(context, [](const Range<N>& a, const Range<N>& b) {
    const Range<N> truth = swaps ? relation(b, a) : relation(a, b);
    return negates ? StepFunctions<N>::negation(truth) : truth;
  });
}

template <class N, auto combine>
ValuesPtr<N> logical(RuleContext<N> context) {
  return binary<N>(context, [](const Range<N>& a, const Range<N>& b) {
    return combine(StepFunctions<N>::is_nonzero(a), StepFunctions<N>::is_nonzero(b));
  });
}

template <class N>
ValuesPtr<N> logical_not(RuleContext<N> context) {
  return unary<N>(context,
                  [](const Range<N>& x) { return StepFunctions<N>::is_equal(x, Range<N>::of(0)); });
}

template <class N>
ValuesPtr<N> where(RuleContext<N> context) {
  return selection(context, [](const auto& operand) {
    const Range<N> truth = StepFunctions<N>::is_nonzero(operand(0));
    const auto first = [&] { return operand(1); };
    const auto second = [&] { return operand(2); };
    // The ends are NaN in the lanes of a strip where the condition is not known.
    const auto either = [&] {
      return hull(first(), second()).unless(!less(truth.low, truth.high));
    };
    return choose(truth.equals(1.0), first,
                  [&] { return choose(truth.equals(0.0), second, either); });
  });
}

template <class N, bool floors>
ValuesPtr<N> modulo(RuleContext<N> context) {
  return binary<N>(context, [context](const Range<N>& a, const Range<N>& b) {
    return StepFunctions<N>::modulo(a, b, floors, context.model());
  });
}

template <class N>
ValuesPtr<N> floor_divide(RuleContext<N> context) {
  return binary<N>(context, [context](const Range<N>& a, const Range<N>& b) {
    return StepFunctions<N>::floor_divide(a, b, context.model());
  });
}

template <class N>
ValuesPtr<N> cast(RuleContext<N> context) {
  if (kIsStrip<N> && !context.attributes().dtype("to")->format) return nullptr;
  return unary<N>(
      context,
      [to = context.attributes().dtype("to"), optional = context.attributes().flag("optional"),
       overflow = context.template word<Overflow>("overflow")](const Range<N>& x) {
        const Range<N> result = StepFunctions<N>::cast(x, *to, overflow);
        return optional ? hull(result, x) : result;
      });
}

template <class N>
ValuesPtr<N> arange(RuleContext<N> context) {
  return context.each([](At<N> i) { return Range<N>::of(static_cast<double>(i)); });
}

}  // namespace

template <class N>
RuleTable<N> discrete_rules() {
  using S = StepFunctions<N>;
  RuleTable<N> table{{"less", compare<N, S::is_less>},
                     {"greater", compare<N, S::is_less, true>},
                     {"less_equal", compare<N, S::is_at_most>},
                     {"greater_equal", compare<N, S::is_at_most, true>},
                     {"equal", compare<N, S::is_equal>},
                     {"not_equal", compare<N, S::is_equal, false, true>},
                     {"logical_and", logical<N, Elementwise<N>::minimum>},
                     {"logical_or", logical<N, Elementwise<N>::maximum>},
                     {"logical_not", logical_not<N>},
                     {"where", where<N>},
                     {"cast", cast<N>}};
  if constexpr (!kIsStrip<N>) {
    table.insert({{"floor", stepped<N, S::down>},
                  {"ceil", stepped<N, S::up>},
                  {"trunc", stepped<N, S::inward>},
                  {"round", round<N>},
                  {"sign", [](RuleContext<N> context) { return unary<N>(context, S::sign); }},
                  {"fmod", modulo<N, false>},
                  {"remainder", modulo<N, true>},
                  {"floor_divide", floor_divide<N>},
                  {"arange", arange<N>}});
  }
  return table;
}

template RuleTable<Strip> discrete_rules();
template RuleTable<Ball> discrete_rules();
template RuleTable<MpfrNumber> discrete_rules();

}  // namespace kerncheck::oracle
