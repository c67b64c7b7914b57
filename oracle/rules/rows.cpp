// Reductions, and the ops that work on a whole row.

#include "oracle/flushing.hpp"
#include "oracle/rowwise.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

template <class N>
using Row = std::vector<Range<N>>;

template <class N>
Tally<N> empty_sum(Use<N> use) {
  const DTypeInfo* stated = use.attributes().dtype("accumulator");
  return {.accumulates = true, .accumulator = stated ? stated->format : nullptr};
}

template <class N>
Made<N> sum(Use<N> use) {
  const auto total = [use, x = use.whole(0), rows = use.rows()](int64_t row) {
    Tally<N> result = empty_sum(use);
    for (int64_t i = 0, first = rows.at(row, 0); i < rows.length; ++i)
      result.add(x.tally(first + i * rows.step));
    return result;
  };
  return use.each(total, 1);
}

template <class N>
Made<N> cumsum(Use<N> use) {
  const Rows rows = use.rows();
  return use.by_row(rows, [use, x = use.whole(0), rows](int64_t row) {
    const bool exclusive = use.attributes().flag("exclusive");
    std::vector<Tally<N>> prefixes;
    prefixes.reserve(rows.length);
    Tally<N> total = empty_sum(use);
    for (int64_t i = 0, first = rows.at(row, 0); i < rows.length; ++i) {
      if (exclusive) prefixes.push_back(total);
      total.add(x.tally(first + i * rows.step));
      if (!exclusive) prefixes.push_back(total);
    }
    return prefixes;
  });
}

// `function` takes a row, and returns as many results, or one if it reduces.
template <class N>
Made<N> map_rows(Use<N> use, std::function<Row<N>(Row<N>)> function) {
  const Rows rows = use.rows();
  const bool reduces = use.result_shape() != use.shape(0);
  return use.by_row(
      reduces ? rows.with_length(1) : rows,
      [use, x = use.whole(0), rows, function = std::move(function)](int64_t row) {
        use.evaluator->budget().require(static_cast<double>(rows.length) * sizeof(Range<N>));
        return function(x.row(rows, row));
      });
}

template <class N, auto function>
Made<N> plain(Use<N> use) {
  return map_rows<N>(use, [use](const Row<N>& x) { return function(x, use.rules()); });
}

template <class N, bool negates>
Made<N> extreme(Use<N> use) {
  return map_rows<N>(use, [use, nan = use.template word<Nan>("nan")](Row<N> x) {
    for (size_t i = 0; negates && i < x.size(); ++i) x[i] = x[i].negated();
    const Range<N> most = with_flushed_ties<N>(Rowwise<N>::maximum(x, nan), x, use.rules());
    return Row<N>{negates ? most.negated() : most};
  });
}

template <class N>
Made<N> softmax(Use<N> use) {
  return map_rows<N>(use, [use, masked = use.template word<Masked>("masked")](const Row<N>& x) {
    return Rowwise<N>::softmax(x, masked, use.rules());
  });
}

// With no bias the product stays open, since a kernel may take in further factors at any point.
template <class N, auto function>
Made<N> normalise(Use<N> use) {
  using E = Elementwise<N>;
  const size_t inputs = use.node().inputs.size();
  const Rows rows = use.rows();
  const auto products = [=, x = use.whole(0), gain = use.input(inputs > 1 ? 1 : 0)](int64_t row) {
    const auto [values, scale] =
        function(x.row(rows, row), use.attributes().real("eps", 1e-5), use.rules());
    std::vector<Product<N>> result;
    result.reserve(values.size());
    for (int64_t at = rows.at(row, 0); const Range<N>& value : values) {
      result.push_back(
          E::times(use.rules(), value, scale, inputs > 1 ? gain.range(at) : Range<N>::of(1)));
      at += rows.step;
    }
    return result;
  };
  if (inputs < 3) return use.by_row(rows, products);
  return use.by_row(rows, [=, bias = use.input(2)](int64_t row) {
    Row<N> result;
    result.reserve(rows.length);
    for (int64_t at = rows.at(row, 0); const Product<N>& product : products(row)) {
      result.push_back(E::biased(product.settle(use.rules()), bias.range(at), use.rules()));
      at += rows.step;
    }
    return result;
  });
}

}  // namespace

template <class N>
Rules<N> row_rules() {
  using W = Rowwise<N>;
  return {{"sum", sum<N>},
          {"cumsum", cumsum<N>},
          {"mean", plain<N, W::mean>},
          {"max", extreme<N, false>},
          {"min", extreme<N, true>},
          {"softmax", softmax<N>},
          {"log_softmax", plain<N, W::log_softmax>},
          {"logsumexp", plain<N, W::logsumexp>},
          {"layernorm", normalise<N, W::by_variance>},
          {"rmsnorm", normalise<N, W::by_root_mean_square>}};
}

template Rules<Ball> row_rules();
template Rules<Big> row_rules();

}  // namespace kerncheck::oracle
