#include "oracle/gradients/adjoint.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

#include "core/graphs/lowering.hpp"
#include "core/util/error.hpp"
#include "oracle/tags/provenance.hpp"

namespace kerncheck {
namespace {

// Goes through the steps from the last to the first, and adds the steps of each one's adjoint.
class Differentiator {
 public:
  explicit Differentiator(const Case& test)
      : forward_(test), test_(test), sums_(test.program.steps.size()) {}

  Adjoint run() {
    const std::vector<Step>& steps = forward_.program.steps;
    Adjoint adjoint;
    for (size_t number = steps.size(); number-- > 0;) {
      const Step& step = steps[number];
      if (!info(step.dtype).format) continue;
      dtype_ = step.dtype;
      if (step.returned) {
        give(number, constant(step.shape, dtype_, [](int64_t i) {
               return (static_cast<double>(7 * i % 11) - 4.5) / 4;
             }));
      }
      if (!step.is_leaf() && sums_[number] && element_count(step.shape) > 0)
        pull_back(number, *sums_[number]);
      if (!step.is_leaf() || step.leaf != Step::Leaf::input) continue;
      // As a sum, even a gradient of zero may have either sign.
      const size_t zeros = filled(step.shape, 0);
      const size_t result = add("add", {sums_[number].value_or(zeros), zeros});
      test_.program.steps[result].name = 'd' + step.name;
      adjoint.gradients.push_back({number, result});
    }
    test_.program.stepwise = false;
    adjoint.test = std::move(test_);
    return adjoint;
  }

 private:
  [[nodiscard]] Shape shape_of(size_t step) const { return test_.program.steps[step].shape; }

  size_t add(const char* op, std::vector<size_t> inputs, StepOptions options = {},
             std::optional<DType> dtype = {}) {
    std::vector<Step>& steps = test_.program.steps;
    const size_t number = steps.size();
    steps.push_back({fmt::format("g{}", number), op, std::move(inputs), std::move(options),
                     dtype.value_or(dtype_)});
    steps[number].shape = bind_step(test_.program, number).shape;
    return number;
  }

  size_t constant(const Shape& shape, DType dtype, const std::function<double(int64_t)>& element) {
    std::vector<Step>& steps = test_.program.steps;
    const std::string name = fmt::format("g{}", steps.size());
    steps.push_back({.name = name, .dtype = dtype, .shape = shape, .leaf = Step::Leaf::constant});
    Tensor& tensor = test_.tensors[name].tensor = Tensor::zeros(dtype, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_value(i, element(i));
    return steps.size() - 1;
  }

  size_t filled(const Shape& shape, double value) {
    return constant(shape, dtype_, [value](int64_t) { return value; });
  }
  size_t reshaped(size_t x, const Shape& shape) { return add("reshape", {x}, {{"shape", shape}}); }
  size_t times(size_t a, size_t b) { return add("mul", {a, b}); }
  size_t one_minus(size_t x) { return add("sub", {filled({}, 1), x}); }
  size_t row_sum(size_t x, const Option& axis) {
    return add("sum", {x}, {{"axis", axis}, {"keepdims", 1}});
  }

  // A derivative has several equal formulas, and a framework may take any. This stands for the two
  // further roundings that another one may have.
  size_t loosened(size_t x) { return add("div", {times(x, filled({}, 3)), filled({}, 3)}); }

  void give(size_t step, size_t gradient) {
    sums_[step] = sums_[step] ? add("add", {*sums_[step], gradient}) : gradient;
  }

  // Adds each element of a gradient to the place in `shape` that it came from. -1 is no place.
  size_t gathered_back(size_t gradient, const std::vector<int64_t>& places, const Shape& shape) {
    const Shape flat{std::ssize(places)};
    const int64_t count = element_count(shape);
    const size_t ids = constant(flat, DType::i32, [&](int64_t i) {
      return static_cast<double>(places[i] < 0 ? count : places[i]);
    });
    return reshaped(
        add("segment_sum", {reshaped(gradient, flat), ids}, {{"axis", 0}, {"segments", count}}),
        shape);
  }

  size_t unbroadcast(size_t gradient, const Shape& shape) {
    const Shape wide = shape_of(gradient);
    if (wide == shape) return gradient;
    const IndexMap map = broadcast_map(shape, wide);
    std::vector<int64_t> places(element_count(wide));
    for (int64_t i = 0; int64_t& place : places) place = map.at(i++);
    return gathered_back(gradient, places, shape);
  }

  // One rule serves every op that moves data, since its index map says where each element was.
  void pull_back_movement(size_t number, size_t gradient) {
    const Step& step = forward_.program.steps[number];
    const BoundStep bound = bind_step(forward_.program, number);
    const Picker picker = picker_for(forward_, step, bound);
    const int64_t count = element_count(step.shape);
    std::map<size_t, std::vector<int64_t>> places;
    std::vector<Pick> picks;
    for (int64_t position = 0; position < count; ++position, picks.clear()) {
      if (!picker(position, picks) || picks.size() > 1)
        throw Unsupported("{} may take an element from several places", step.op);
      for (const auto [which, at] : picks)
        places.try_emplace(which, count, -1).first->second[position] = at;
    }
    for (const auto& [which, own] : places)
      give(step.inputs[which], gathered_back(gradient, own, bound.inputs[which]));
  }

  void pull_back_matmul(const Step& step, size_t gradient) {
    Shape left = shape_of(step.inputs[0]), right = shape_of(step.inputs[1]), both = step.shape;
    if (element_count(left) == 0 || element_count(right) == 0) return;
    if (right.size() == 1) right.push_back(1), both.push_back(1);
    if (left.size() == 1) left.insert(left.begin(), 1), both.insert(both.end() - 1, 1);
    const size_t g = reshaped(gradient, both);
    const auto flipped = [&](size_t which, const Shape& shape) {
      return add("transpose", {reshaped(step.inputs[which], shape)});
    };
    const auto give_to = [&](size_t which, size_t product, const Shape& shape) {
      give(step.inputs[which], reshaped(unbroadcast(product, shape), shape_of(step.inputs[which])));
    };
    give_to(0, add("matmul", {g, flipped(1, right)}), left);
    give_to(1, add("matmul", {flipped(0, left), g}), right);
  }

  size_t spread_over_row(const Step& step, size_t gradient) {
    Shape kept = shape_of(step.inputs[0]);
    kept[std::get<int64_t>(step.options.at("axis"))] = 1;
    return add("broadcast", {reshaped(gradient, kept)}, {{"shape", shape_of(step.inputs[0])}});
  }

  // The gradient of the one input `x` of an op whose result is `y`.
  size_t of_unary(const Step& step, size_t x, size_t y, size_t g) {
    const std::string& op = step.op;
    if (op == "neg") return add("neg", {g});
    if (op == "square") return times(loosened(g), times(x, filled({}, 2)));
    if (op == "sin") return times(loosened(g), add("cos", {x}));
    if (op == "cos") return add("neg", {times(loosened(g), add("sin", {x}))});
    if (op == "tanh") return times(loosened(g), one_minus(loosened(times(y, y))));
    if (op == "sigmoid") return times(loosened(g), times(y, one_minus(y)));
    if (op == "relu")
      return add("where",
                 {add("greater", {x, filled({}, 0)}, {}, DType::boolean), g, filled({}, 0)});
    if (!step.options.contains("axis")) throw Unsupported("{} has no gradient here", op);
    const Option& axis = step.options.at("axis");
    if (op == "sum") return spread_over_row(step, g);
    if (op == "mean") {
      const auto length = static_cast<double>(shape_of(x)[std::get<int64_t>(axis)]);
      return spread_over_row(step, add("div", {loosened(g), filled({}, length)}));
    }
    if (op == "cumsum") {
      const size_t sums = add("cumsum", {add("reverse", {g}, {{"axis", axis}})}, step.options);
      return add("reverse", {sums}, {{"axis", axis}});
    }
    if (op == "softmax") {
      const size_t weighted = times(loosened(g), y);
      return add("sub", {weighted, times(y, row_sum(weighted, axis))});
    }
    if (op == "log_softmax")
      return add("sub", {g, times(add("exp", {y}), loosened(row_sum(g, axis)))});
    throw Unsupported("{} has no gradient here", op);
  }

  void pull_back(size_t number, size_t g) {
    const Step& step = forward_.program.steps[number];
    const std::vector<size_t>& inputs = step.inputs;
    if (inputs.empty()) return;
    if (const OpDef& op = find_op(step.op); op.only_moves() || op.selects)
      return pull_back_movement(number, g);
    if (step.op == "matmul") return pull_back_matmul(step, g);
    if (inputs.size() == 1) return give(inputs[0], of_unary(step, inputs[0], number, g));
    if (step.op != "add" && step.op != "sub" && step.op != "mul")
      throw Unsupported("{} has no gradient here", step.op);
    for (const size_t which : {0, 1}) {
      const size_t part = step.op == "mul"                 ? times(g, inputs[1 - which])
                          : step.op == "sub" && which == 1 ? add("neg", {g})
                                                           : g;
      give(inputs[which], unbroadcast(part, shape_of(inputs[which])));
    }
  }

  const Case& forward_;
  Case test_;
  std::vector<std::optional<size_t>> sums_;  // For each forward step: its gradient so far.
  DType dtype_ = DType::f32;                 // Of the forward step in hand.
};

}  // namespace

Adjoint differentiate(const Case& test) { return Differentiator(test).run(); }

}  // namespace kerncheck
