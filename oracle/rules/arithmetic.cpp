// Continuous functions of single elements.

#include <array>

#include "oracle/elementwise.hpp"
#include "oracle/flushing.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

template <class N, class Result>
Made<N> unary(Use<N> use, Result (*function)(const Range<N>&, const Arithmetic&)) {
  return use.each(
      [use, function, x = use.input(0)](int64_t i) { return function(x.range(i), use.rules()); });
}

template <class N, auto function>
Made<N> unary(Use<N> use) {
  return unary(use, function);
}

template <class N>
Made<N> gelu(Use<N> use) {
  return unary(use, use.attributes().flag("approximate") ? Elementwise<N>::gelu_by_tanh
                                                         : Elementwise<N>::gelu);
}

template <class N>
Made<N> add(Use<N> use) {
  return use.each(
      [a = use.input(0), b = use.input(1), subtracts = use.node().op->name == "sub"](int64_t i) {
        Tally<N> sum = a.tally(i);
        sum.add(subtracts ? b.tally(i).negated() : b.tally(i));
        return sum;
      });
}

template <class N>
Made<N> negate(Use<N> use) {
  return use.each([x = use.input(0)](int64_t i) { return x.tally(i).negated(); });
}

// A product that is then added to something. If one factor is a reduction, a kernel may scale each
// partial sum and add it on its own, as BLAS does with alpha, so the reduction's terms stay in
// play.
template <class N>
class Distributed : public Values<N> {
 public:
  Distributed(Use<N> use, Made<N> whole)
      : whole_(std::move(whole)), factors_{use.input(0), use.input(1)} {}

  Range<N> range(int64_t i) override { return whole_->range(i); }
  Product<N> product(int64_t i) override { return whole_->product(i); }

  Tally<N> tally(int64_t i) override {
    const Range<N> value = range(i);
    Tally<N> result = Tally<N>::of(value);
    for (size_t side = 0; value.regular && side < 2; ++side) {
      const Tally<N> sum = factors_[side].tally(i);
      if (!sum.accumulates || sum.terms < 2) continue;
      const Range<N> factor = factors_[1 - side].range(i);
      if (factor.is(0)) continue;
      result.magnitudes = max(result.magnitudes, sum.magnitudes * factor.largest());
      result.terms += sum.terms;
      result.grain = std::max(std::min(result.grain, sum.grain + grain_of(factor)), kNoGrain);
      result.accumulates = result.has_products = true;
    }
    return result;
  }

 private:
  Made<N> whole_;
  std::array<Input<N>, 2> factors_;
};

template <class N>
Made<N> multiply(Use<N> use) {
  const bool divides = use.node().op->name == "div";
  Made<N> whole = use.each([use, a = use.input(0), b = use.input(1), divides](int64_t i) {
    return a.product(i).times(divides ? b.product(i).inverse(use.rules()) : b.product(i),
                              use.rules());
  });
  const Graph& graph = use.problem().graph;
  const auto is_computed = [&](size_t input) {
    return graph.nodes[graph.origin(input)].op != nullptr;
  };
  if (divides || std::ranges::none_of(use.node().inputs, is_computed)) return whole;
  return std::make_unique<Distributed<N>>(use, std::move(whole));
}

template <class N>
Made<N> reciprocal(Use<N> use) {
  return use.each([use, x = use.input(0)](int64_t i) { return x.product(i).inverse(use.rules()); });
}

template <class N>
Made<N> power(Use<N> use) {
  return use.each([use, x = use.input(0), y = use.input(1)](int64_t i) {
    return Elementwise<N>::pow(x.range(i), y.range(i), use.rules());
  });
}

template <class N>
Made<N> extreme(Use<N> use) {
  const auto pick =
      use.node().op->name == "maximum" ? Elementwise<N>::maximum : Elementwise<N>::minimum;
  return use.each([use, pick, a = use.input(0), b = use.input(1)](int64_t i) {
    const std::array both{a.range(i), b.range(i)};
    return with_flushed_ties<N>(pick(both[0], both[1]), both, use.rules());
  });
}

template <class N>
Range<N> relu(const Range<N>& x, const Arithmetic& rules) {
  return with_flushed_ties<N>(Elementwise<N>::maximum(x, Range<N>::of(0)), {&x, 1}, rules);
}

template <class N>
Made<N> clamp(Use<N> use) {
  return use.each([use, x = use.input(0), low = use.input(1), high = use.input(2)](int64_t i) {
    const std::array all{x.range(i), low.range(i), high.range(i)};
    return with_flushed_ties<N>(
        Elementwise<N>::minimum(Elementwise<N>::maximum(all[0], all[1]), all[2]), all, use.rules());
  });
}

}  // namespace

template <class N>
Rules<N> arithmetic_rules() {
  using E = Elementwise<N>;
  return {{"add", add<N>},
          {"sub", add<N>},
          {"neg", negate<N>},
          {"mul", multiply<N>},
          {"div", multiply<N>},
          {"reciprocal", reciprocal<N>},
          {"pow", power<N>},
          {"maximum", extreme<N>},
          {"minimum", extreme<N>},
          {"clamp", clamp<N>},
          {"gelu", gelu<N>},
          {"abs", unary<N, E::absolute>},
          {"square", unary<N, E::square>},
          {"sqrt", unary<N, E::sqrt>},
          {"rsqrt", unary<N, E::rsqrt>},
          {"exp", unary<N, E::exp>},
          {"exp2", unary<N, E::exp2>},
          {"expm1", unary<N, E::expm1>},
          {"log", unary<N, E::log>},
          {"log2", unary<N, E::log2>},
          {"log1p", unary<N, E::log1p>},
          {"sin", unary<N, E::sin>},
          {"cos", unary<N, E::cos>},
          {"tanh", unary<N, E::tanh>},
          {"erf", unary<N, E::erf>},
          {"relu", unary<N, relu<N>>},
          {"sigmoid", unary<N, E::sigmoid>},
          {"silu", unary<N, E::silu>}};
}

template Rules<Ball> arithmetic_rules();
template Rules<Big> arithmetic_rules();

}  // namespace kerncheck::oracle
