#include "oracle/evaluator.hpp"

#include <map>
#include <optional>
#include <string_view>

#include "core/error.hpp"
#include "core/formula.hpp"
#include "oracle/ball.hpp"
#include "oracle/big.hpp"
#include "oracle/matmul.hpp"
#include "oracle/rowwise.hpp"

namespace kerncheck::oracle {
namespace {

template <class N>
class Evaluator {
 public:
  using R = Range<N>;
  using E = Elementwise<N>;
  using Rows = Rowwise<N>;

  Evaluator(const Graph& graph, const Binding& binding, const Case& test, const Arithmetic& rules)
      : graph_(graph), binding_(binding), test_(test), rules_(rules), values_(graph.nodes.size()) {}

  std::vector<R>& ranges(size_t node) {
    Values& values = computed(node);
    if (values.ranges.empty()) {
      values.ranges.reserve(values.tallies.size() + values.products.size());
      for (const auto& tally : values.tallies) values.ranges.push_back(tally.settle(rules_));
      for (const auto& product : values.products) values.ranges.push_back(product.settle(rules_));
    }
    return values.ranges;
  }

 private:
  // A rule fills one of these. Sums and products stay open until something else reads them.
  struct Values {
    std::vector<R> ranges;
    std::vector<Tally<N>> tallies;
    std::vector<Product<N>> products;
  };
  using Rule = Values (Evaluator::*)(size_t);

  static Rule rule_for(std::string_view op) {
    static const std::map<std::string_view, Rule> rules = {
        {"add", &Evaluator::add<false>},
        {"sub", &Evaluator::add<true>},
        {"neg", &Evaluator::negate},
        {"mul", &Evaluator::multiply<false>},
        {"div", &Evaluator::multiply<true>},
        {"reciprocal", &Evaluator::reciprocal},
        {"maximum", &Evaluator::fold<E::maximum>},
        {"minimum", &Evaluator::fold<E::minimum>},
        {"clamp", &Evaluator::fold<E::maximum, E::minimum>},
        {"abs", &Evaluator::each<E::absolute>},
        {"square", &Evaluator::each<E::square>},
        {"sqrt", &Evaluator::each<E::sqrt>},
        {"rsqrt", &Evaluator::each<E::rsqrt>},
        {"exp", &Evaluator::each<E::exp>},
        {"exp2", &Evaluator::each<E::exp2>},
        {"expm1", &Evaluator::each<E::expm1>},
        {"log", &Evaluator::each<E::log>},
        {"log2", &Evaluator::each<E::log2>},
        {"log1p", &Evaluator::each<E::log1p>},
        {"sin", &Evaluator::each<E::sin>},
        {"cos", &Evaluator::each<E::cos>},
        {"tanh", &Evaluator::each<E::tanh>},
        {"erf", &Evaluator::each<E::erf>},
        {"relu", &Evaluator::each<E::relu>},
        {"sigmoid", &Evaluator::each<E::sigmoid>},
        {"silu", &Evaluator::each<E::silu>},
        {"gelu", &Evaluator::gelu},
        {"sum", &Evaluator::accumulate<false>},
        {"cumsum", &Evaluator::accumulate<true>},
        {"matmul", &Evaluator::contract},
        {"mean", &Evaluator::by_row<Rows::mean>},
        {"max", &Evaluator::by_row<Rows::maximum>},
        {"min", &Evaluator::by_row<Rows::minimum>},
        {"softmax", &Evaluator::by_row<Rows::softmax>},
        {"log_softmax", &Evaluator::by_row<Rows::log_softmax>},
        {"logsumexp", &Evaluator::by_row<Rows::logsumexp>},
        {"layernorm", &Evaluator::normalise<Rows::by_variance>},
        {"rmsnorm", &Evaluator::normalise<Rows::by_root_mean_square>},
    };
    const auto rule = rules.find(op);
    if (rule == rules.end()) throw Unsupported("the oracle has no rule for {}", op);
    return rule->second;
  }

  Values& computed(size_t node) {
    std::optional<Values>& values = values_[node];
    if (!values) {
      const OpDef* op = graph_.nodes[node].op;
      if (!op) return values.emplace(leaf(graph_.nodes[node]));
      values = op->movement ? move(node) : (this->*rule_for(op->name))(node);
    }
    return *values;
  }

  // One input of a node, read at the positions of a shape that it broadcasts to.
  class Input {
   public:
    Input(Evaluator& owner, size_t node, size_t which, const Shape& shape)
        : owner_(owner),
          node_(owner.graph_.nodes[node].inputs[which]),
          values_(owner.computed(node_)) {
      const Shape& own = owner.binding_.shapes[node_];
      if (own != shape) positions_ = broadcast_map(own, shape).positions();
    }

    const R& range(int64_t i) {
      return (values_.ranges.empty() ? owner_.ranges(node_) : values_.ranges)[at(i)];
    }
    Tally<N> tally(int64_t i) {
      return values_.tallies.empty() ? Tally<N>::of(range(i)) : values_.tallies[at(i)];
    }
    Product<N> product(int64_t i) {
      return values_.products.empty() ? Product<N>::of(range(i)) : values_.products[at(i)];
    }

   private:
    [[nodiscard]] int64_t at(int64_t i) const { return positions_.empty() ? i : positions_[i]; }

    Evaluator& owner_;
    size_t node_;
    Values& values_;
    std::vector<int64_t> positions_;
  };

  // The rows of a node's first input along its axis.
  struct Axis {
    int64_t rows = 1, length = 1, step = 1;

    /// Where element i of a row lies, if the rows have `count` elements.
    [[nodiscard]] int64_t at(int64_t row, int64_t i, int64_t count) const {
      return (row / step * count + i) * step + row % step;
    }
  };

  [[nodiscard]] const Shape& input_shape(size_t node, size_t which = 0) const {
    return binding_.shapes[graph_.nodes[node].inputs[which]];
  }
  [[nodiscard]] int64_t size(size_t node) const { return element_count(binding_.shapes[node]); }
  Input input(size_t node, size_t which) { return {*this, node, which, binding_.shapes[node]}; }

  [[nodiscard]] Axis axis_of(size_t node) const {
    Shape shape = input_shape(node);
    const size_t axis = binding_.attributes[node].axis(shape.size());
    const int64_t length = std::exchange(shape[axis], 1);
    return {element_count(shape), length, dense_strides(shape)[axis]};
  }

  template <class Make>
  auto build(size_t node, Make&& make) {
    std::vector<decltype(make(0))> result;
    const int64_t count = size(node);
    result.reserve(count);
    for (int64_t i = 0; i < count; ++i) result.push_back(make(i));
    return result;
  }

  Values leaf(const Node& node) {
    if (node.tensor.empty()) return {{E::constant(evaluate_real(node.scalar, test_), rules_)}};
    const Tensor& tensor = test_.tensors.at(node.tensor).tensor;
    const DTypeInfo& type = info(tensor.dtype);
    Values values;
    const int64_t count = tensor.size();
    values.ranges.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      const double value = type.decode(tensor.bits(i));
      const bool lost_bits = !type.format && std::abs(value) >= 0x1p53;
      values.ranges.push_back(lost_bits ? R::anything() : E::constant(value, rules_));
    }
    return values;
  }

  Values move(size_t node) {
    const Node& def = graph_.nodes[node];
    const auto positions =
        def.op->movement(input_shape(node), binding_.attributes[node]).positions();
    const std::vector<R>& source = ranges(def.inputs[0]);
    // A kernel may read an output back, or keep the value from before it was rounded.
    const FloatFormat* stored =
        def.stored_in.empty() ? nullptr : info(test_.tensors.at(def.stored_in).tensor.dtype).format;
    return {build(node, [&](int64_t i) {
      return stored ? with_rounded(source[positions[i]], *stored) : source[positions[i]];
    })};
  }

  template <bool subtracts>
  Values add(size_t node) {
    Input a = input(node, 0);
    Input b = input(node, 1);
    return {.tallies = build(node, [&](int64_t i) {
              Tally<N> sum = a.tally(i);
              sum.add(subtracts ? b.tally(i).negated() : b.tally(i));
              return sum;
            })};
  }

  Values negate(size_t node) {
    Input x = input(node, 0);
    return {.tallies = build(node, [&](int64_t i) { return x.tally(i).negated(); })};
  }

  template <bool divides>
  Values multiply(size_t node) {
    Input a = input(node, 0);
    Input b = input(node, 1);
    return {.products = build(node, [&](int64_t i) {
              return a.product(i).times(divides ? b.product(i).inverse(rules_) : b.product(i),
                                        rules_);
            })};
  }

  Values reciprocal(size_t node) {
    Input x = input(node, 0);
    return {.products = build(node, [&](int64_t i) { return x.product(i).inverse(rules_); })};
  }

  template <auto function>
  Values each(size_t node) {
    Input x = input(node, 0);
    return {build(node, [&](int64_t i) { return function(x.range(i), rules_); })};
  }

  Values gelu(size_t node) {
    return binding_.attributes[node].flag("approximate") ? each<E::gelu_by_tanh>(node)
                                                         : each<E::gelu>(node);
  }

  // Combines the first input with each of the others in turn.
  template <auto... functions>
  Values fold(size_t node) {
    Input first = input(node, 0);
    std::vector<R> result = build(node, [&](int64_t i) { return first.range(i); });
    for (size_t which = 1; const auto function : {functions...}) {
      Input next = input(node, which++);
      for (int64_t i = 0; R & value : result) value = function(value, next.range(i++));
    }
    return {std::move(result)};
  }

  template <bool keeps_prefixes>
  Values accumulate(size_t node) {
    Input x(*this, node, 0, input_shape(node));
    const Axis axis = axis_of(node);
    const bool exclusive = binding_.attributes[node].flag("exclusive");
    std::vector<Tally<N>> result(size(node));
    for (int64_t row = 0; row < axis.rows; ++row) {
      Tally<N> sum{.accumulates = true};
      for (int64_t i = 0, at = axis.at(row, 0, axis.length); i < axis.length;
           ++i, at += axis.step) {
        if (exclusive) result[at] = sum;
        sum.add(x.tally(at));
        if (keeps_prefixes && !exclusive) result[at] = sum;
      }
      if (!keeps_prefixes) result[row] = sum;
    }
    return {.tallies = std::move(result)};
  }

  Values contract(size_t node) {
    const auto& inputs = graph_.nodes[node].inputs;
    return {.tallies = matmul<N>({input_shape(node, 0), input_shape(node, 1)}, ranges(inputs[0]),
                                 ranges(inputs[1]), rules_)};
  }

  // `function` takes a row, and where each of its elements lies, and returns the row's results.
  template <class Function>
  Values map_rows(size_t node, Function&& function) {
    const std::vector<R>& x = ranges(graph_.nodes[node].inputs[0]);
    const Axis axis = axis_of(node);
    std::vector<R> result(size(node));
    std::vector<R> line(axis.length);
    for (int64_t row = 0; row < axis.rows; ++row) {
      const int64_t first = axis.at(row, 0, axis.length);
      for (int64_t i = 0; i < axis.length; ++i) line[i] = x[first + i * axis.step];
      std::vector<R> mapped = function(line, first, axis.step);
      const int64_t to = axis.at(row, 0, std::ssize(mapped));
      for (int64_t i = 0; i < std::ssize(mapped); ++i)
        result[to + i * axis.step] = std::move(mapped[i]);
    }
    return {std::move(result)};
  }

  template <auto function>
  Values by_row(size_t node) {
    return map_rows(node, [&](const auto& row, int64_t, int64_t) { return function(row, rules_); });
  }

  template <auto function>
  Values normalise(size_t node) {
    const double eps = binding_.attributes[node].real("eps", 1e-5);
    std::vector<Input> affine;
    for (size_t i = 1; i < graph_.nodes[node].inputs.size(); ++i) affine.push_back(input(node, i));
    const R one = R::of(1);
    return map_rows(node, [&](const auto& row, int64_t at, int64_t step) {
      auto [values, scale] = function(row, eps, rules_);
      for (R& value : values) {
        value = E::times(rules_, value, scale, affine.empty() ? one : affine[0].range(at));
        if (affine.size() > 1) value = E::biased(value, affine[1].range(at), rules_);
        at += step;
      }
      return values;
    });
  }

  const Graph& graph_;
  const Binding& binding_;
  const Case& test_;
  const Arithmetic& rules_;
  std::vector<std::optional<Values>> values_;
};

}  // namespace

template <class N>
std::vector<Range<N>> evaluate(const Graph& graph, const Binding& binding, const Case& test,
                               size_t node, const Arithmetic& rules) {
  return std::move(Evaluator<N>(graph, binding, test, rules).ranges(node));
}

template std::vector<Range<Ball>> evaluate(const Graph&, const Binding&, const Case&, size_t,
                                           const Arithmetic&);
template std::vector<Range<Big>> evaluate(const Graph&, const Binding&, const Case&, size_t,
                                          const Arithmetic&);

}  // namespace kerncheck::oracle
