#pragma once

// What a rule is written against. A rule is a function that takes the RuleContext of a node and
// returns the node's NodeValues. Each file in this folder holds the rules of one family of ops.

#include <map>
#include <memory>
#include <string_view>

#include "oracle/intervals/computed_values.hpp"
#include "oracle/intervals/evaluator.hpp"
#include "oracle/numbers/mpfr_number.hpp"

namespace kerncheck::oracle {

/// Strips do not pay for rows that are shorter than this.
inline constexpr int64_t kShortestStrip = 12;

/// What a rule returns. With Strip it may be null, which leaves the node to single elements.
template <class N>
using ValuesPtr = std::unique_ptr<NodeValues<N>>;

/// Gives a rule its node's attributes, shapes and inputs, and helpers to build the result. It is
/// cheap to copy, and stays valid as long as the evaluator, so a rule's lambdas may capture it.
template <class N>
struct RuleContext {
  Evaluator<N>* evaluator;
  size_t number;  ///< The node's index in the graph.

  [[nodiscard]] const BoundGraph& bound() const { return evaluator->bound(); }
  [[nodiscard]] const ErrorModel& model() const { return evaluator->model(); }
  [[nodiscard]] const Node& node() const { return bound().graph.nodes[number]; }
  [[nodiscard]] const Attributes& attributes() const { return bound().binding.attributes[number]; }
  [[nodiscard]] const Shape& result_shape() const { return bound().binding.shapes[number]; }
  [[nodiscard]] const Shape& shape(size_t which) const {
    return bound().binding.shapes[node().inputs[which]];
  }
  [[nodiscard]] std::vector<Shape> shapes() const {
    std::vector<Shape> result(node().inputs.size());
    for (size_t which = 0; which < result.size(); ++which) result[which] = shape(which);
    return result;
  }
  /// A word attribute, as the enum that lists its words in the same order.
  template <class Enum>
  [[nodiscard]] Enum word(std::string_view name) const {
    return static_cast<Enum>(attributes().integer(name, 0));
  }
  /// The first input's rows along `axis`.
  [[nodiscard]] Rows rows() const { return {shape(0), attributes().axis(shape(0).size())}; }

  [[nodiscard]] NodeValues<N>& values(size_t which) const {
    return evaluator->values(node().inputs[which]);
  }
  /// Input `which`, read in its own shape.
  [[nodiscard]] BroadcastInput<N> input_as_is(size_t which) const {
    return input_in(which, shape(which));
  }
  /// Input `which`, broadcast to the result's shape.
  [[nodiscard]] BroadcastInput<N> input(size_t which) const {
    return input_in(which, result_shape());
  }
  [[nodiscard]] BroadcastInput<N> input_in(size_t which, const Shape& to) const {
    return {values(which), shape(which), to};
  }

  /// Builds the result from `fill(row)`, which returns one of `rows` as a vector.
  template <class Fill>
  [[nodiscard]] ValuesPtr<N> by_row(const Rows& rows, Fill fill) const {
    using T = typename decltype(fill(0))::value_type;
    const bool keeps =
        !kIsStrip<N> || rows.step != 1 || evaluator->reading(number) != Reading::once_in_order;
    return std::make_unique<CachedRows<N, T>>(evaluator->budget(), model(), rows, std::move(fill),
                                              keeps);
  }

  /// Builds the result from `make(at)`, which returns one element or strip. `run` consecutive
  /// elements are computed and cached together.
  template <class Make>
  [[nodiscard]] ValuesPtr<N> each(Make make, int64_t run = 64) const {
    using T = std::invoke_result_t<Make, At<N>>;
    if constexpr (kIsStrip<N>) {
      if (evaluator->reading(number) != Reading::repeatedly)
        return std::make_unique<StreamedStrips<T>>(model(), std::move(make));
    }
    const int64_t size = element_count(result_shape());
    return by_row({size / run + 1, run, 1}, [size, run, make = std::move(make)](int64_t row) {
      const Rows own(1, std::min(run, size - row * run), 1);
      std::vector<T> result;
      result.reserve(items_in<N>(own.length));
      for (int64_t i = 0; i < items_in<N>(own.length); ++i)
        result.push_back(make(item_of<N>(own, row * run, i)));
      return result;
    });
  }

  /// Whether N can be used on rows of this length, of which each item takes `bytes`. Single
  /// elements always can, since nothing else would judge them.
  [[nodiscard]] bool suits(int64_t length, double bytes) const {
    return !kIsStrip<N> ||
           (length >= kShortestStrip &&
            evaluator->budget().fits(static_cast<double>(items_in<N>(length)) * bytes));
  }
};

/// The rules of a family of ops, by the op's name.
template <class N>
using RuleTable = std::map<std::string_view, ValuesPtr<N> (*)(RuleContext<N>)>;

template <class N>
RuleTable<N> arithmetic_rules();
template <class N>
RuleTable<N> discrete_rules();
template <class N>
RuleTable<N> row_rules();
template <class N>
RuleTable<N> order_rules();
template <class N>
RuleTable<N> product_rules();
template <class N>
RuleTable<N> attention_rules();
template <class N>
RuleTable<N> quantization_rules();

/// An input's values as the kernel gave them, if it is also an output; otherwise null.
template <class N>
ValuesPtr<N> as_returned(RuleContext<N> context, size_t which);
/// The rules that need no table: for a leaf, for any op with an index map, and for any op with a
/// picker.
template <class N>
ValuesPtr<N> leaf(RuleContext<N> context);
template <class N>
ValuesPtr<N> moved(RuleContext<N> context);
template <class N>
ValuesPtr<N> picked(RuleContext<N> context);

}  // namespace kerncheck::oracle
