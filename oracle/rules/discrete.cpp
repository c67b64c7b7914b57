// Roundings, comparisons, logic and casts.

#include "oracle/rules/rule.hpp"
#include "oracle/stepwise.hpp"

namespace kerncheck::oracle {
namespace {

template <class N>
Made<N> unary(Use<N> use, std::function<Range<N>(const Range<N>&)> function) {
  return use.each([function = std::move(function), x = use.input(0)](int64_t i) {
    return function(x.range(i));
  });
}

template <class N>
Made<N> binary(Use<N> use, std::function<Range<N>(const Range<N>&, const Range<N>&)> function) {
  return use.each([function = std::move(function), a = use.input(0), b = use.input(1)](int64_t i) {
    return function(a.range(i), b.range(i));
  });
}

template <class N, auto step>
Made<N> stepped(Use<N> use) {
  return unary<N>(use, [](const Range<N>& x) { return Stepwise<N>::rising(x, step); });
}

template <class N>
Made<N> round(Use<N> use) {
  return unary<N>(use, [ties = use.template word<Ties>("ties")](const Range<N>& x) {
    return Stepwise<N>::rising(x, [&](const N& end) { return Stepwise<N>::to_nearest(end, ties); });
  });
}

template <class N, auto relation, bool swaps = false, bool negates = false>
Made<N> compare(Use<N> use) {
  return binary<N>(use, [](const Range<N>& a, const Range<N>& b) {
    const Range<N> truth = swaps ? relation(b, a) : relation(a, b);
    return negates ? Stepwise<N>::negation(truth) : truth;
  });
}

template <class N, auto combine>
Made<N> logical(Use<N> use) {
  return binary<N>(use, [](const Range<N>& a, const Range<N>& b) {
    return combine(Stepwise<N>::is_nonzero(a), Stepwise<N>::is_nonzero(b));
  });
}

template <class N>
Made<N> logical_not(Use<N> use) {
  return unary<N>(use, [](const Range<N>& x) { return Stepwise<N>::is_equal(x, Range<N>::of(0)); });
}

template <class N>
Made<N> where(Use<N> use) {
  return use.each([condition = use.input(0), a = use.input(1), b = use.input(2)](int64_t i) {
    const Range<N> truth = Stepwise<N>::is_nonzero(condition.range(i));
    if (!truth.is_point()) return hull(a.range(i), b.range(i));
    return truth.is(1) ? a.range(i) : b.range(i);
  });
}

template <class N, bool floors>
Made<N> modulo(Use<N> use) {
  return binary<N>(use, [use](const Range<N>& a, const Range<N>& b) {
    return Stepwise<N>::modulo(a, b, floors, use.rules());
  });
}

template <class N>
Made<N> floor_divide(Use<N> use) {
  return binary<N>(use, [use](const Range<N>& a, const Range<N>& b) {
    return Stepwise<N>::floor_divide(a, b, use.rules());
  });
}

template <class N>
Made<N> cast(Use<N> use) {
  return unary<N>(use,
                  [to = use.attributes().dtype("to"), optional = use.attributes().flag("optional"),
                   overflow = use.template word<Overflow>("overflow")](const Range<N>& x) {
                    const Range<N> result = Stepwise<N>::cast(x, *to, overflow);
                    return optional ? hull(result, x) : result;
                  });
}

template <class N>
Made<N> arange(Use<N> use) {
  return use.each([](int64_t i) { return Range<N>::of(static_cast<double>(i)); });
}

}  // namespace

template <class N>
Rules<N> discrete_rules() {
  using S = Stepwise<N>;
  return {{"floor", stepped<N, S::down>},
          {"ceil", stepped<N, S::up>},
          {"trunc", stepped<N, S::inward>},
          {"round", round<N>},
          {"sign", [](Use<N> use) { return unary<N>(use, S::sign); }},
          {"less", compare<N, S::is_less>},
          {"greater", compare<N, S::is_less, true>},
          {"less_equal", compare<N, S::is_at_most>},
          {"greater_equal", compare<N, S::is_at_most, true>},
          {"equal", compare<N, S::is_equal>},
          {"not_equal", compare<N, S::is_equal, false, true>},
          {"logical_and", logical<N, Elementwise<N>::minimum>},
          {"logical_or", logical<N, Elementwise<N>::maximum>},
          {"logical_not", logical_not<N>},
          {"where", where<N>},
          {"fmod", modulo<N, false>},
          {"remainder", modulo<N, true>},
          {"floor_divide", floor_divide<N>},
          {"cast", cast<N>},
          {"arange", arange<N>}};
}

template Rules<Ball> discrete_rules();
template Rules<Big> discrete_rules();

}  // namespace kerncheck::oracle
