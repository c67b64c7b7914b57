// The rules for reductions, and for the other ops that read a whole row.

#include "oracle/intervals/flushing.hpp"
#include "oracle/intervals/regrouping.hpp"
#include "oracle/intervals/rowwise.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

constexpr int64_t kTermsPerClockCheck = 1 << 14;

template <class N>
OpenSum<N> empty_sum(RuleContext<N> context) {
  const DTypeInfo* stated = context.attributes().dtype("accumulator");
  return {.accumulates = true, .accumulator = stated ? stated->format : nullptr};
}

// Leaves out the lanes from `count` on.
OpenSum<Strip> first_lanes(OpenSum<Strip> sums, int64_t count) {
  const LaneMask used = LaneMask::first(count);
  if (everywhere(used)) return sums;
  for_each_number(sums, OpenSum<Strip>(),
                  [&](Strip& own, const Strip& empty) { own = select(used, own, empty); });
  return sums;
}

OpenSum<Strip> added_across(OpenSum<Strip> sums) {
  for (Strip* part : {&sums.low, &sums.high, &sums.magnitudes, &sums.terms, &sums.peak})
    *part = sum_across(*part);
  sums.grain = min_across(sums.grain);
  sums.regroups |= sums.has_products;
  return sums;
}

template <class N>
ValuesPtr<N> sum(RuleContext<N> context) {
  const Rows rows = context.rows();
  if (!context.suits(rows.length, 0)) return nullptr;
  return context.by_row(rows.with_length(1), [=, x = context.input_as_is(0)](int64_t row) {
    OpenSum<N> total = empty_sum(context);
    for (int64_t i = 0, start = rows.at(row, 0); i < items_in<N>(rows.length); ++i) {
      if (i % kTermsPerClockCheck == kTermsPerClockCheck - 1) Deadline::check();
      const auto at = item_of<N>(rows, start, i);
      if constexpr (kIsStrip<N>) {
        total.add(first_lanes(x.open_sum(at), at.count));
      } else {
        total.add(x.open_sum(at));
      }
    }
    if constexpr (kIsStrip<N>) total = added_across(total);
    return std::vector{total};
  });
}

template <class N>
ValuesPtr<N> cumsum(RuleContext<N> context) {
  const Rows rows = context.rows();
  return context.by_row(rows, [context, x = context.input_as_is(0), rows](int64_t row) {
    const bool exclusive = context.attributes().flag("exclusive");
    std::vector<OpenSum<N>> prefixes;
    prefixes.reserve(rows.length);
    OpenSum<N> total = empty_sum(context);
    for (int64_t i = 0, first = rows.at(row, 0); i < rows.length; ++i) {
      if (exclusive) prefixes.push_back(total);
      total.add(x.open_sum(first + i * rows.step));
      if (!exclusive) prefixes.push_back(total);
    }
    return prefixes;
  });
}

// `function` takes a row, and returns a row of results, or one range if it reduces.
template <class N, class Function>
ValuesPtr<N> map_rows(RuleContext<N> context, Function function) {
  constexpr bool kReduces = std::is_same_v<std::invoke_result_t<Function, Row<N>>, Range<N>>;
  const Rows rows = context.rows();
  if (!context.suits(rows.length, sizeof(Range<N>))) return nullptr;
  return context.by_row(
      kReduces ? rows.with_length(1) : rows, [=, x = context.input_as_is(0)](int64_t row) {
        context.evaluator->budget().require(static_cast<double>(items_in<N>(rows.length)) *
                                            sizeof(Range<N>));
        auto result = function(Row<N>{x.row(rows, row), rows.length});
        if constexpr (kReduces) {
          return std::vector{result};
        } else {
          return std::move(result.items);
        }
      });
}

template <class N, auto function>
ValuesPtr<N> plain(RuleContext<N> context) {
  return map_rows(context, [context](const Row<N>& x) { return function(x, context.model()); });
}

template <class N>
ValuesPtr<N> mean(RuleContext<N> context) {
  const Rows rows = context.rows();
  if (!context.suits(rows.length, sizeof(Range<N>))) return nullptr;
  const LinearOperand<N> x(context.input_as_is(0), rows.length, context.model());
  return context.by_row(rows.with_length(1), [context, x, rows](int64_t row) {
    const int64_t items = items_in<N>(rows.length), start = rows.at(row, 0);
    context.evaluator->budget().require(static_cast<double>(items) * sizeof(Range<N>));
    Row<N> elements{.length = rows.length};
    elements.items.reserve(items);
    for (int64_t i = 0; i < items; ++i)
      elements.items.push_back(x.at(item_of<N>(rows, start, i)).range);
    return std::vector{Rowwise<N>::mean(elements, context.model())};
  });
}

template <class N, bool negates>
ValuesPtr<N> extreme(RuleContext<N> context) {
  return map_rows(context, [context, nan = context.template word<Nan>("nan")](Row<N> x) {
    if (negates) x = x.map(std::mem_fn(&Range<N>::negated));
    Range<N> most = Rowwise<N>::maximum(x, nan);
    if constexpr (kIsStrip<N>) {
      most = most.unless(less(most.smallest(), context.model().tiny));
    } else {
      most = with_flushed_ties<N>(most, x.items, context.model());
    }
    return negates ? most.negated() : most;
  });
}

template <class N>
ValuesPtr<N> softmax(RuleContext<N> context) {
  return map_rows(context,
                  [context, masked = context.template word<Masked>("masked")](const Row<N>& x) {
                    return Rowwise<N>::softmax(x, masked, context.model());
                  });
}

// With no bias the product stays open, since a kernel may take in further factors at any point.
template <class N, auto function>
ValuesPtr<N> normalise(RuleContext<N> context) {
  const size_t inputs = context.node().inputs.size();
  const Rows rows = context.rows();
  if (!context.suits(rows.length, sizeof(OpenProduct<N>))) return nullptr;
  const auto product = [&model = context.model()]<class M>(const Range<M>& deviation,
                                                           const OpenProduct<M>& scale,
                                                           const Range<M>& gain) {
    return OpenProduct<M>::of(deviation).times(scale, model).times(OpenProduct<M>::of(gain), model);
  };
  // `finish` takes the factors of each product, and where it lies.
  const auto by_row = [=, x = context.input_as_is(0),
                       gain = context.input(inputs > 1 ? 1 : 0)](const auto& finish) {
    return context.by_row(rows, [=](int64_t row) {
      const auto [values, scale] =
          function(Row<N>{x.row(rows, row), rows.length}, context.attributes().real("eps", 1e-5),
                   context.model());
      const OpenProduct<N> factor = OpenProduct<N>::of(scale);
      std::vector<std::invoke_result_t<decltype(finish), Range<N>, OpenProduct<N>, Range<N>, At<N>>>
          result;
      result.reserve(values.items.size());
      for (int64_t i = 0, start = rows.at(row, 0); i < std::ssize(values.items); ++i) {
        const auto at = item_of<N>(rows, start, i);
        result.push_back(
            finish(values.items[i], factor, inputs > 1 ? gain.range(at) : Range<N>::of(1), at));
      }
      return result;
    });
  };
  if (inputs < 3) {
    return by_row([product](const auto& deviation, const auto& scale, const auto& gain, At<N>) {
      return product(deviation, scale, gain);
    });
  }
  const auto with_bias = [product, &model = context.model()]<class M>(
                             const Range<M>& deviation, const OpenProduct<M>& scale,
                             const Range<M>& gain, const Range<M>& bias) {
    return Elementwise<M>::biased(product(deviation, scale, gain).to_range(model), bias, model);
  };
  return by_row([with_bias, bias = context.input(2)](const auto& deviation, const auto& scale,
                                                     const auto& gain, At<N> at) {
    return in_registers<N>(with_bias, deviation, scale, gain, bias.range(at));
  });
}

}  // namespace

template <class N>
RuleTable<N> row_rules() {
  using W = Rowwise<N>;
  RuleTable<N> table{{"sum", sum<N>},
                     {"mean", mean<N>},
                     {"max", extreme<N, false>},
                     {"min", extreme<N, true>},
                     {"softmax", softmax<N>},
                     {"log_softmax", plain<N, W::log_softmax>},
                     {"logsumexp", plain<N, W::logsumexp>},
                     {"layernorm", normalise<N, W::by_variance>},
                     {"rmsnorm", normalise<N, W::by_root_mean_square>}};
  if constexpr (!kIsStrip<N>) table.emplace("cumsum", cumsum<N>);
  return table;
}

template RuleTable<Strip> row_rules();
template RuleTable<Ball> row_rules();
template RuleTable<MpfrNumber> row_rules();

}  // namespace kerncheck::oracle
