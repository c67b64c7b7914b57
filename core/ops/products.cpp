#include "core/ops/products.hpp"

#include <algorithm>

#include "core/ops/families.hpp"
#include "core/util/error.hpp"

namespace kerncheck {
namespace {

constexpr int64_t kMaxStep = 1 << 20;

// One value for each spatial axis. A list of one stands for all.
std::vector<int64_t> per_axis(const Attributes& attributes, std::string_view name, size_t axes,
                              int64_t least) {
  std::vector<int64_t> values = attributes.integers(name);
  if (values.size() < 2) values.assign(axes, values.empty() ? least : int64_t{values[0]});
  const bool two_sided = name == "padding" && values.size() == 2 * axes;
  if ((values.size() != axes && !two_sided) || std::ranges::any_of(values, [&](int64_t value) {
        return value < least || value > kMaxStep;
      })) {
    throw InputError("{}={} must hold {} numbers from {} to {}", name, bracketed(values), axes,
                     least, kMaxStep);
  }
  return values;
}

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

// Splits the last axis of `batch` in two, so that a run of heads can share one matrix.
IndexMap sharing_map(const Shape& own, const Shape& batch) {
  if (own.empty() || own.back() <= 1 || batch.back() <= own.back())
    return broadcast_map(own, batch);
  Shape split = batch;
  split.back() = own.back();
  IndexMap map = broadcast_map(own, split);
  map.shape.push_back(batch.back() / own.back());
  map.strides.push_back(0);
  return map;
}

}  // namespace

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

ConvShape::ConvShape(std::span<const Shape> inputs, const Attributes& attributes)
    : groups(attributes.integer("groups", 1)) {
  const Shape& x = inputs[0];
  const Shape& w = inputs[1];
  if (x.size() < 3 || w.size() != x.size() || groups < 1 || w[0] % groups != 0 ||
      x[1] % groups != 0 || x[1] / groups != w[1]) {
    throw InputError("{} and {} are not [batch, channels, ...] and [out, channels / {}, ...]",
                     bracketed(x), bracketed(w), groups);
  }
  if (!inputs[2].empty() && inputs[2] != Shape{w[0]})
    throw InputError("the bias must have the shape [{}]", w[0]);
  space.assign(x.begin() + 2, x.end());
  window.assign(w.begin() + 2, w.end());
  stride = per_axis(attributes, "stride", space.size(), 1);
  padding = per_axis(attributes, "padding", space.size(), 0);
  dilation = per_axis(attributes, "dilation", space.size(), 1);
  result = {x[0], w[0]};
  for (size_t axis = 0; axis < space.size(); ++axis) {
    const int64_t padded =
        space[axis] + padding[axis] + padding[padding.size() - space.size() + axis];
    const int64_t reach = element_count({dilation[axis], std::max<int64_t>(window[axis] - 1, 0)});
    if (reach >= padded)
      throw InputError("the window {} is larger than {} with its padding", bracketed(window),
                       bracketed(space));
    result.push_back((padded - reach - 1) / stride[axis] + 1);
  }
}

AttentionShape::AttentionShape(std::span<const Shape> inputs, const Attributes& /*attributes*/) {
  const Shape& q = inputs[0];
  const Shape& k = inputs[1];
  const Shape& v = inputs[2];
  if (q.size() < 2 || k.size() < 2 || v.size() < 2 || q.back() != k.back() ||
      k.end()[-2] != v.end()[-2]) {
    throw InputError("{}, {} and {} are not [..., queries, d], [..., keys, d] and [..., keys, e]",
                     bracketed(q), bracketed(k), bracketed(v));
  }
  queries = q.end()[-2];
  keys = k.end()[-2];
  width = q.back();
  value_width = v.back();
  Shape batch = batch_of(q);
  for (Shape other : {batch_of(k), batch_of(v)}) {
    if (!other.empty() && !batch.empty() && other.back() > 0 && batch.back() % other.back() == 0)
      other.back() = 1;
    batch = broadcast_shapes(batch, other);
  }
  query_of = broadcast_map(batch_of(q), batch);
  key_of = sharing_map(batch_of(k), batch);
  value_of = sharing_map(batch_of(v), batch);
  result = logits = batch;
  logits.insert(logits.end(), {queries, keys});
  result.insert(result.end(), {queries, value_width});
  for (const Shape& mask : inputs.subspan(3)) {
    if (broadcast_shapes(mask, logits) != logits)
      throw InputError("the mask {} must broadcast to {}", bracketed(mask), bracketed(logits));
  }
}

void ops::add_products(std::vector<OpDef>& ops) {
  ops.push_back(
      {.name = "matmul",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"accumulator", Kind::dtype}},
       .shape = [](Inputs in, const Attributes&) { return MatmulShape(in[0], in[1]).result; },
       .whole = Whole::if_inputs_are,
       .multiplications = [](Inputs in) { return in[0].back(); }});
  ops.push_back(
      {.name = "conv",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = {{"stride", Kind::integers},
                      {"padding", Kind::integers},
                      {"dilation", Kind::integers},
                      {"groups"}},
       .shape = [](Inputs in, const Attributes& given) { return ConvShape(in, given).result; },
       .whole = Whole::if_inputs_are,
       .named_inputs = {{"bias"}},
       .multiplications =
           [](Inputs in) { return element_count({in[1].begin() + 1, in[1].end()}); }});
  ops.push_back(
      {.name = "attention",
       .min_inputs = 3,
       .max_inputs = 5,
       .attributes = {{"causal"},
                      {"scale", Kind::real},
                      {"align", Kind::word, {"first", "last"}},
                      {"masked", Kind::word, {"any", "zero", "nan"}}},
       .shape = [](Inputs in, const Attributes& given) { return AttentionShape(in, given).result; },
       .named_inputs = {{"mask", 1}, {"bias"}},
       .roles = {Role::values, Role::values, Role::values, Role::mask},
       .multiplications = [](Inputs in) { return element_count({2, in[1].end()[-2]}); }});
}

}  // namespace kerncheck
