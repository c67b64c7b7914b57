#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "oracle/big.hpp"
#include "oracle/evaluator.hpp"

namespace kerncheck::oracle {

template <class N>
using Made = std::unique_ptr<Values<N>>;

/// What a rule sees of its node. It is cheap to copy, and outlived by all that it refers to.
template <class N>
struct Use {
  Evaluator<N>* evaluator;
  size_t number;

  [[nodiscard]] const Problem& problem() const { return evaluator->problem(); }
  [[nodiscard]] const Arithmetic& rules() const { return evaluator->rules(); }
  [[nodiscard]] const Node& node() const { return problem().graph.nodes[number]; }
  [[nodiscard]] const Attributes& attributes() const {
    return problem().binding.attributes[number];
  }
  [[nodiscard]] const Shape& result_shape() const { return problem().binding.shapes[number]; }
  [[nodiscard]] const Shape& shape(size_t which) const {
    return problem().binding.shapes[node().inputs[which]];
  }
  [[nodiscard]] std::vector<Shape> shapes() const {
    std::vector<Shape> result(node().inputs.size());
    for (size_t which = 0; which < result.size(); ++which) result[which] = shape(which);
    return result;
  }
  template <class Enum>
  [[nodiscard]] Enum word(std::string_view name) const {
    return static_cast<Enum>(attributes().integer(name, 0));
  }
  /// The first input's rows along `axis`.
  [[nodiscard]] Rows rows() const { return {shape(0), attributes().axis(shape(0).size())}; }

  [[nodiscard]] Values<N>& values(size_t which) const {
    return evaluator->values(node().inputs[which]);
  }
  /// In its own shape.
  [[nodiscard]] Input<N> whole(size_t which) const { return spread(which, shape(which)); }
  /// In the result's shape.
  [[nodiscard]] Input<N> input(size_t which) const { return spread(which, result_shape()); }
  [[nodiscard]] Input<N> spread(size_t which, const Shape& to) const {
    return {values(which), shape(which), to};
  }

  /// `fill` returns one of `rows`, as a vector.
  template <class Fill>
  [[nodiscard]] Made<N> by_row(const Rows& rows, Fill fill) const {
    using T = typename decltype(fill(0))::value_type;
    return std::make_unique<ByRow<N, T>>(evaluator->budget(), rules(), rows, std::move(fill));
  }

  /// `make` returns the element at a position. `run` of them are computed together.
  template <class Make>
  [[nodiscard]] Made<N> each(Make make, int64_t run = 64) const {
    const int64_t size = element_count(result_shape());
    return by_row({size / run + 1, run, 1}, [size, run, make = std::move(make)](int64_t row) {
      std::vector<decltype(make(0))> result;
      result.reserve(std::min(run, size));
      for (int64_t i = row * run; i < std::min(size, (row + 1) * run); ++i)
        result.push_back(make(i));
      return result;
    });
  }
};

/// By the op's name.
template <class N>
using Rules = std::map<std::string_view, Made<N> (*)(Use<N>)>;

template <class N>
Rules<N> arithmetic_rules();
template <class N>
Rules<N> discrete_rules();
template <class N>
Rules<N> row_rules();
template <class N>
Rules<N> order_rules();
template <class N>
Rules<N> product_rules();
template <class N>
Rules<N> attention_rules();
template <class N>
Rules<N> quantization_rules();

/// An input's values as the kernel gave them, if it is also an output; otherwise null.
template <class N>
Made<N> as_returned(Use<N> use, size_t which);
/// For a leaf, and for any op with an index map or a picker.
template <class N>
Made<N> leaf(Use<N> use);
template <class N>
Made<N> moved(Use<N> use);
template <class N>
Made<N> picked(Use<N> use);

}  // namespace kerncheck::oracle
