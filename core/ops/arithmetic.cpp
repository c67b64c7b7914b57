// Defines the elementwise ops, and the ops along one axis: reductions, norms and sorts.

#include <numeric>
#include <span>

#include "core/ops/families.hpp"
#include "core/util/error.hpp"

namespace kerncheck::ops {
namespace {

Shape elementwise(Inputs inputs, const Attributes& /*attributes*/) {
  return std::accumulate(inputs.begin() + 1, inputs.end(), inputs[0], broadcast_shapes);
}

Shape along_axis(Inputs inputs, const Attributes& attributes) {
  static_cast<void>(attributes.axis(inputs[0].size()));
  if (elementwise(inputs, attributes) != inputs[0]) {
    throw InputError("the gain and bias must broadcast to {}", bracketed(inputs[0]));
  }
  return inputs[0];
}

Shape first_few(Inputs inputs, const Attributes& attributes) {
  Shape shape = inputs[0];
  int64_t& length = shape[attributes.axis(shape.size())];
  const int64_t count = attributes.integer("k", length);
  if (count < 0 || count > length)
    throw InputError("k={}, but a row has {} elements", count, length);
  length = count;
  return shape;
}

Shape arange(Inputs /*inputs*/, const Attributes& attributes) {
  return {std::max<int64_t>(attributes.integer("stop", 0), 0)};
}

}  // namespace

Shape reduction(Inputs inputs, const Attributes& attributes) {
  Shape shape = inputs[0];
  const size_t axis = attributes.axis(shape.size());
  shape[axis] = 1;
  if (!attributes.flag("keepdims")) shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  return shape;
}

void add_arithmetic(std::vector<OpDef>& ops) {
  const auto add = [&](std::initializer_list<std::string_view> names, size_t inputs, auto* shape,
                       Whole whole, const std::vector<AttributeDef>& attributes = {}) {
    for (const auto name : names)
      ops.push_back({name, inputs, inputs, attributes, shape, nullptr, whole});
    return std::span(ops).last(names.size());
  };
  using enum Whole;
  add({"neg", "abs", "square", "relu"}, 1, elementwise, if_inputs_are);
  add({"add", "sub", "maximum", "minimum"}, 2, elementwise, if_inputs_are);
  add({"mul"}, 2, elementwise, if_inputs_are);
  ops.back().combines = OpDef::Combines::as_factors;
  for (OpDef& op : add({"fmod", "remainder"}, 2, elementwise, if_inputs_are))
    op.divides_integers = true;
  add({"clamp", "where"}, 3, elementwise, if_inputs_are);
  ops.back().roles = {Role::mask};
  ops.back().selects = true;
  add({"reciprocal", "sqrt", "rsqrt", "exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "cos",
       "tanh", "erf", "sigmoid", "silu", "e8m0"},
      1, elementwise, never);
  add({"div", "pow"}, 2, elementwise, never);
  add({"gelu"}, 1, elementwise, never, {{"approximate", Kind::word, {"none", "tanh"}}});
  add({"floor", "ceil", "trunc", "sign", "logical_not"}, 1, elementwise, always);
  add({"floor_divide"}, 2, elementwise, always);
  ops.back().divides_integers = true;
  add({"round"}, 1, elementwise, always, {{"ties", Kind::word, {"even", "away", "up"}}});
  add({"less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "logical_and",
       "logical_or"},
      2, elementwise, always);
  add({"cast"}, 1, elementwise, never,
      {{"to", Kind::dtype, {}, true},
       {"optional"},
       {"overflow", Kind::word, {"any", "saturate", "nan"}}});
  ops.back().converts = true;
  add({"arange"}, 0, arange, always, {{"stop", Kind::integer, {}, true}});

  const AttributeDef axis{"axis"};
  const AttributeDef keepdims{"keepdims"};
  const AttributeDef accumulator{"accumulator", Kind::dtype};
  add({"sum"}, 1, reduction, if_inputs_are, {axis, keepdims, accumulator});
  ops.back().takes_empty_rows = true;
  add({"cumsum"}, 1, along_axis, if_inputs_are, {axis, {"exclusive"}, accumulator});
  ops.back().takes_empty_rows = true;
  add({"max", "min"}, 1, reduction, if_inputs_are,
      {axis, keepdims, {"nan", Kind::word, {"any", "propagate", "ignore"}}});
  add({"mean", "logsumexp"}, 1, reduction, never, {axis, keepdims});
  add({"softmax"}, 1, along_axis, never, {axis, {"masked", Kind::word, {"any", "zero", "nan"}}});
  add({"log_softmax"}, 1, along_axis, never, {axis});
  ops.push_back({"layernorm", 1, 3, {{"eps", Kind::real}, axis}, along_axis});
  ops.push_back({"rmsnorm", 1, 2, {{"eps", Kind::real}, axis}, along_axis});

  const AttributeDef ties{"ties", Kind::word, {"any", "first", "last"}};
  const AttributeDef count{"k", Kind::integer, {}, true};
  for (OpDef& op : add({"argmax", "argmin"}, 1, reduction, always, {axis, keepdims, ties}))
    op.route = Route::index;
  add({"sort"}, 1, first_few, if_inputs_are, {axis, {"descending"}});
  add({"argsort"}, 1, first_few, always, {axis, {"descending"}, ties});
  ops.back().route = Route::index;
  add({"topk"}, 1, first_few, if_inputs_are, {count, axis});
  add({"argtopk"}, 1, first_few, always, {count, axis, {"sorted"}, ties});
  ops.back().route = Route::index;
}

}  // namespace kerncheck::ops
