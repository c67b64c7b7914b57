#include "core/ops.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/text.hpp"

namespace kerncheck {
namespace {

using Inputs = std::span<const Shape>;
using Kind = AttributeDef::Kind;

size_t normal_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) throw InputError("no axis {} in rank {}", axis, rank);
  return static_cast<size_t>((axis + count) % count);
}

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

Shape reduction(Inputs inputs, const Attributes& attributes) {
  Shape shape = inputs[0];
  const size_t axis = attributes.axis(shape.size());
  shape[axis] = 1;
  if (!attributes.flag("keepdims")) shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  return shape;
}

Shape matmul(Inputs inputs, const Attributes& /*attributes*/) {
  return MatmulShape(inputs[0], inputs[1]).result;
}

IndexMap copy(const Shape& shape, const Attributes& /*attributes*/) {
  return {shape, dense_strides(shape)};
}

IndexMap transpose(const Shape& shape, const Attributes& attributes) {
  std::vector<int64_t> identity(shape.size());
  std::iota(identity.begin(), identity.end(), 0);
  std::vector<int64_t> order = attributes.integers("perm");
  if (order.empty()) {
    if (shape.size() < 2) throw InputError("it needs rank 2 or more, not {}", shape.size());
    order = identity;
    std::swap(order[order.size() - 1], order[order.size() - 2]);
  }
  if (!std::ranges::is_permutation(order, identity)) {
    throw InputError("perm={} is no permutation of {} axes", bracketed(order), shape.size());
  }
  const Strides dense = dense_strides(shape);
  IndexMap map;
  for (const int64_t axis : order) {
    map.shape.push_back(shape[axis]);
    map.strides.push_back(dense[axis]);
  }
  return map;
}

// Python's rules for start, stop and step.
IndexMap slice(const Shape& shape, const Attributes& attributes) {
  IndexMap map = copy(shape, attributes);
  const size_t axis = attributes.axis(shape.size());
  const int64_t extent = shape[axis];
  const int64_t step = std::clamp(attributes.integer("step", 1), -extent - 1, extent + 1);
  if (step == 0) throw InputError("step cannot be 0");
  const int64_t low = step > 0 ? 0 : -1;
  const auto bound = [&](std::string_view name, bool is_high) {
    const int64_t given = attributes.integer(name, is_high ? extent : -extent - 1);
    return std::clamp(given < 0 ? given + extent : given, low, extent + low);
  };
  const int64_t start = bound("start", step < 0);
  const int64_t distance = bound("stop", step > 0) - start;
  map.shape[axis] = std::max<int64_t>((distance + step + (step > 0 ? -1 : 1)) / step, 0);
  map.offset = start * map.strides[axis];
  map.strides[axis] *= step;
  return map;
}

IndexMap reshape(const Shape& shape, const Attributes& attributes) {
  Shape result = attributes.integers("shape");
  if (const auto open = std::ranges::find(result, -1); open != result.end()) {
    *open = 1;
    *open = element_count(shape) / std::max<int64_t>(element_count(result), 1);
  }
  if (std::ranges::any_of(result, [](int64_t extent) { return extent < 0; }) ||
      element_count(result) != element_count(shape)) {
    throw InputError("cannot reshape {} to {}", bracketed(shape), bracketed(result));
  }
  return copy(result, attributes);
}

IndexMap unsqueeze(const Shape& shape, const Attributes& attributes) {
  Shape result = shape;
  result.insert(result.begin() + static_cast<ptrdiff_t>(attributes.axis(shape.size() + 1)), 1);
  return copy(result, attributes);
}

std::vector<OpDef> make_ops() {
  const AttributeDef axis{"axis"};
  const AttributeDef eps{"eps", Kind::real};
  std::vector<OpDef> ops = {
      {"copy", 1, 1, {}, nullptr, copy},
      {"transpose", 1, 1, {{"perm", Kind::integers}}, nullptr, transpose},
      {"slice", 1, 1, {{"start"}, {"stop"}, {"step"}, axis}, nullptr, slice},
      {"reshape", 1, 1, {{"shape", Kind::integers}}, nullptr, reshape},
      {"unsqueeze", 1, 1, {axis}, nullptr, unsqueeze},
      {"clamp", 3, 3, {}, elementwise},
      {"gelu", 1, 1, {{"approximate", Kind::word, {"none", "tanh"}}}, elementwise},
      {"cumsum", 1, 1, {axis, {"exclusive"}}, along_axis},
      {"matmul", 2, 2, {}, matmul},
      {"softmax", 1, 1, {axis}, along_axis},
      {"log_softmax", 1, 1, {axis}, along_axis},
      {"layernorm", 1, 3, {eps, axis}, along_axis},
      {"rmsnorm", 1, 2, {eps, axis}, along_axis},
  };
  for (const char* name : {"add", "sub", "mul", "div", "maximum", "minimum"}) {
    ops.push_back({name, 2, 2, {}, elementwise});
  }
  for (const char* name :
       {"neg", "abs", "square", "reciprocal", "sqrt", "rsqrt", "exp", "exp2", "expm1", "log",
        "log2", "log1p", "sin", "cos", "tanh", "erf", "sigmoid", "silu", "relu"}) {
    ops.push_back({name, 1, 1, {}, elementwise});
  }
  for (const char* name : {"sum", "mean", "max", "min", "logsumexp"}) {
    ops.push_back({name, 1, 1, {axis, {"keepdims"}}, reduction});
  }
  std::ranges::sort(ops, {}, &OpDef::name);
  return ops;
}

}  // namespace

double Attributes::real(std::string_view name, double otherwise) const {
  const auto found = values.find(name);
  return found == values.end() ? otherwise : found->second.front();
}

int64_t Attributes::integer(std::string_view name, int64_t otherwise) const {
  return values.contains(name) ? integers(name).front() : otherwise;
}

std::vector<int64_t> Attributes::integers(std::string_view name) const {
  std::vector<int64_t> result;
  if (const auto found = values.find(name); found != values.end()) {
    for (const double value : found->second) {
      result.push_back(static_cast<int64_t>(std::clamp(value, -0x1p53, 0x1p53)));
    }
  }
  return result;
}

size_t Attributes::axis(size_t rank) const { return normal_axis(integer("axis", -1), rank); }

const std::vector<OpDef>& all_ops() {
  static const std::vector<OpDef> ops = make_ops();
  return ops;
}

const OpDef& find_op(std::string_view name) {
  const auto op = std::ranges::find(all_ops(), name, &OpDef::name);
  if (op == all_ops().end()) {
    throw InputError("unknown op '{}'; the ops are {}", name, join(all_ops(), ", ", &OpDef::name));
  }
  return *op;
}

MatmulShape::MatmulShape(const Shape& left, const Shape& right)
    : left_batch(left), right_batch(right) {
  const auto pop = [](Shape& shape) {
    const int64_t extent = shape.back();
    shape.pop_back();
    return extent;
  };
  if (left.empty() || right.empty()) throw InputError("it cannot take a scalar");
  k = pop(left_batch);
  if (left.size() > 1) m = pop(left_batch);
  if (right.size() > 1) n = pop(right_batch);
  if (pop(right_batch) != k) {
    throw InputError("the inner sizes of {} and {} differ", bracketed(left), bracketed(right));
  }
  result = batch = broadcast_shapes(left_batch, right_batch);
  if (left.size() > 1) result.push_back(m);
  if (right.size() > 1) result.push_back(n);
}

}  // namespace kerncheck
