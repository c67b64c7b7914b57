// The rules for arithmetic and the other continuous functions of single elements.

#include <array>

#include "oracle/intervals/elementwise.hpp"
#include "oracle/intervals/flushing.hpp"
#include "oracle/intervals/regrouping.hpp"
#include "oracle/rules/selection.hpp"

namespace kerncheck::oracle {
namespace {

template <class N, class Result>
ValuesPtr<N> unary(RuleContext<N> context, Result (*function)(const Range<N>&, const ErrorModel&)) {
  return context.each([context, function, x = context.input(0)](At<N> i) {
    return function(x.range(i), context.model());
  });
}

template <class N, auto function>
ValuesPtr<N> unary(RuleContext<N> context) {
  return unary(context, function);
}

template <class N>
ValuesPtr<N> gelu(RuleContext<N> context) {
  return unary(context, context.attributes().flag("approximate") ? Elementwise<N>::gelu_by_tanh
                                                                 : Elementwise<N>::gelu);
}

// The values of a sum, under the form that its operands give it.
template <class N>
class SumValues : public NodeValues<N> {
 public:
  SumValues(ValuesPtr<N> sums, Form form) : sums_(std::move(sums)), form_(form) {}

  [[nodiscard]] Form form() const override { return form_; }
  Range<N> range(At<N> i) override { return sums_->range(i); }
  OpenSum<N> open_sum(At<N> i) override { return sums_->open_sum(i); }

 private:
  ValuesPtr<N> sums_;
  Form form_;
};

template <class N, bool subtracts>
ValuesPtr<N> add(RuleContext<N> context) {
  const BroadcastInput<N> a = context.input(0), b = context.input(1);
  ValuesPtr<N> sums = context.each([a, b](At<N> i) {
    OpenSum<N> sum = a.open_sum(i);
    sum.add(subtracts ? b.open_sum(i).negated() : b.open_sum(i));
    return sum;
  });
  const bool is_centred = a.form() == Form::centred || b.form() == Form::centred ||
                          (subtracts && is_centring(context.bound().graph, context.number));
  return is_centred ? std::make_unique<SumValues<N>>(std::move(sums), Form::centred)
                    : std::move(sums);
}

template <class N>
ValuesPtr<N> negate(RuleContext<N> context) {
  const BroadcastInput<N> x = context.input(0);
  return std::make_unique<SumValues<N>>(
      context.each([x](At<N> i) { return x.open_sum(i).negated(); }), x.form());
}

// A product with a sum among its factors. A kernel may multiply it out, as BLAS does when it scales
// each partial sum by alpha, so its range holds that form's results too.
template <class N>
class DistributedProduct : public NodeValues<N> {
 public:
  using Terms = std::function<OpenSum<N>(At<N>)>;

  DistributedProduct(RuleContext<N> context, ValuesPtr<N> as_written, const Terms& terms)
      : model_(context.model()), as_written_(std::move(as_written)), terms_(context.each(terms)) {}

  [[nodiscard]] Form form() const override { return Form::sum; }

  Range<N> range(At<N> i) override { return with_multiplied_out(as_written_->range(i), i); }

  OpenProduct<N> open_product(At<N> i) override {
    OpenProduct<N> product = as_written_->open_product(i);
    product.value = with_multiplied_out(product.value, i);
    if (!product.value.regular) return product;
    // The wider range may hold zero, and a division by it must know that.
    product.least = min(product.least, product.value.smallest());
    product.most = max(product.most, product.value.largest());
    return product;
  }

  // The ends cover the product as it is written. The rest lets the next sum take its terms one by
  // one.
  OpenSum<N> open_sum(At<N> i) override {
    OpenSum<N> whole = as_written_->open_sum(i);
    OpenSum<N> terms = terms_->open_sum(i);
    if (terms.unknown || !Parts<OpenSum<N>>::is_regular(whole)) return OpenSum<N>::of(range(i));
    terms.low = whole.low;
    terms.high = whole.high;
    terms.magnitudes = max(terms.magnitudes, whole.magnitudes);
    terms.terms = max(terms.terms, whole.terms);
    terms.grain = min(terms.grain, whole.grain);
    return terms;
  }

 private:
  Range<N> with_multiplied_out(const Range<N>& value, At<N> i) {
    // Multiplied out, an overflow or an infinite factor may leave a difference of infinities.
    if (!value.regular) return value.is_nan() ? value : Range<N>::anything();
    const OpenSum<N> terms = terms_->open_sum(i);
    return terms.unknown ? value : hull(value, terms.to_range(model_));
  }

  const ErrorModel& model_;
  ValuesPtr<N> as_written_, terms_;
};

template <class N, bool divides>
ValuesPtr<N> multiply(RuleContext<N> context) {
  const BroadcastInput<N> a = context.input(0), b = context.input(1);
  const auto second_factor = [context, b](At<N> i) {
    return divides ? b.open_product(i).inverse(context.model()) : b.open_product(i);
  };
  ValuesPtr<N> as_written = context.each([context, a, second_factor](At<N> i) {
    return a.open_product(i).times(second_factor(i), context.model());
  });
  const std::vector<size_t>& inputs = context.node().inputs;
  const bool distributes_a = a.form() == Form::sum;
  const bool distributes_b = b.form() == Form::sum && !divides && inputs[0] != inputs[1];
  if (context.model().unit == 0 || !(distributes_a || distributes_b)) return as_written;
  return std::make_unique<DistributedProduct<N>>(context, std::move(as_written), [=](At<N> i) {
    const OpenSum<N> first = terms_of(a, i, distributes_a);
    return multiplied_out(
        first, distributes_b ? terms_of(b, i, true) : as_term(second_factor(i), context.model()));
  });
}

template <class N>
ValuesPtr<N> reciprocal(RuleContext<N> context) {
  return context.each([context, x = context.input(0)](At<N> i) {
    return x.open_product(i).inverse(context.model());
  });
}

template <class N>
ValuesPtr<N> power(RuleContext<N> context) {
  return context.each([context, x = context.input(0), y = context.input(1)](At<N> i) {
    return Elementwise<N>::pow(x.range(i), y.range(i), context.model());
  });
}

template <class N, auto pick>
ValuesPtr<N> extreme_of_two(RuleContext<N> context) {
  return selection(context, [context](const auto& operand) {
    const std::array both{operand(0), operand(1)};
    return with_flushed_ties<N>(pick(both[0], both[1]), both, context.model());
  });
}

template <class N>
ValuesPtr<N> relu(RuleContext<N> context) {
  return selection(context, [context](const auto& operand) {
    const Range<N> x = operand(0);
    return with_flushed_ties<N>(Elementwise<N>::maximum(x, Range<N>::of(0)), {&x, 1},
                                context.model());
  });
}

template <class N>
ValuesPtr<N> absolute(RuleContext<N> context) {
  return selection(context, [context](const auto& operand) {
    return Elementwise<N>::absolute(operand(0), context.model());
  });
}

template <class N>
ValuesPtr<N> clamp(RuleContext<N> context) {
  return selection(context, [context](const auto& operand) {
    const std::array all{operand(0), operand(1), operand(2)};
    return with_flushed_ties<N>(
        Elementwise<N>::minimum(Elementwise<N>::maximum(all[0], all[1]), all[2]), all,
        context.model());
  });
}

}  // namespace

template <class N>
RuleTable<N> arithmetic_rules() {
  using E = Elementwise<N>;
  RuleTable<N> table{{"add", add<N, false>},
                     {"sub", add<N, true>},
                     {"neg", negate<N>},
                     {"mul", multiply<N, false>},
                     {"div", multiply<N, true>},
                     {"reciprocal", reciprocal<N>},

                     {"maximum", extreme_of_two<N, E::maximum>},
                     {"minimum", extreme_of_two<N, E::minimum>},
                     {"clamp", clamp<N>},
                     {"gelu", gelu<N>},
                     {"abs", absolute<N>},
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
                     {"relu", relu<N>},
                     {"sigmoid", unary<N, E::sigmoid>},
                     {"silu", unary<N, E::silu>}};
  if constexpr (!kIsStrip<N>) table.emplace("pow", power<N>);
  return table;
}

template RuleTable<Strip> arithmetic_rules();
template RuleTable<Ball> arithmetic_rules();
template RuleTable<MpfrNumber> arithmetic_rules();

}  // namespace kerncheck::oracle
