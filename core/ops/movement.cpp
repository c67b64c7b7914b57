// Defines the ops that only view one input in another way, such as transpose and slice. Each is an
// IndexMap, from which its shape, its values and its provenance all follow.

#include <algorithm>
#include <numeric>

#include "core/ops/families.hpp"
#include "core/util/error.hpp"

namespace kerncheck::ops {
namespace {

IndexMap copy(const Shape& shape, const Attributes& /*attributes*/) {
  return {shape, dense_strides(shape)};
}

IndexMap transpose(const Shape& shape, const Attributes& attributes) {
  std::vector<int64_t> identity(shape.size());
  std::iota(identity.begin(), identity.end(), 0);
  std::vector<int64_t> order = attributes.integers("perm");
  if (!attributes.values.contains("perm")) {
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

IndexMap reverse(const Shape& shape, const Attributes& attributes) {
  Attributes backwards = attributes;
  backwards.values["step"] = {-1};
  return slice(shape, backwards);
}

IndexMap split(const Shape& shape, const Attributes& attributes) {
  IndexMap map = copy(shape, attributes);
  const size_t axis = attributes.axis(shape.size());
  const int64_t parts = attributes.integer("parts", 1);
  const int64_t part = attributes.integer("part", 0);
  if (part < 0 || part >= parts || shape[axis] % parts != 0)
    throw InputError("{} elements have no part {} of {} equal ones", shape[axis], part, parts);
  map.shape[axis] /= parts;
  map.offset = part * map.shape[axis] * map.strides[axis];
  return map;
}

IndexMap diagonal(const Shape& shape, const Attributes& attributes) {
  if (shape.size() < 2) throw InputError("it needs rank 2 or more, not {}", shape.size());
  IndexMap map = copy(shape, attributes);
  map.shape.pop_back();
  map.strides.pop_back();
  map.shape.back() = std::min(map.shape.back(), shape.back());
  ++map.strides.back();
  return map;
}

IndexMap squeeze(const Shape& shape, const Attributes& attributes) {
  const size_t axis = attributes.axis(shape.size());
  if (shape[axis] != 1) throw InputError("axis {} of {} is not of size 1", axis, bracketed(shape));
  return copy(reduction({&shape, 1}, attributes), attributes);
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

IndexMap broadcast(const Shape& shape, const Attributes& attributes) {
  const Shape result = attributes.integers("shape");
  if (std::ranges::any_of(result, [](int64_t extent) { return extent < 0; }) ||
      broadcast_shapes(shape, result) != result) {
    throw InputError("cannot broadcast {} to {}", bracketed(shape), bracketed(result));
  }
  return broadcast_map(shape, result);
}

}  // namespace

void add_movement(std::vector<OpDef>& ops) {
  const AttributeDef axis{"axis"};
  const AttributeDef shape{"shape", Kind::integers};
  const auto add = [&](std::string_view name, std::vector<AttributeDef> attributes,
                       auto* map) -> OpDef& {
    return ops.emplace_back(
        OpDef{name, 1, 1, std::move(attributes), nullptr, map, Whole::if_inputs_are});
  };
  add("copy", {}, copy).is_transparent = true;
  add("transpose", {{"perm", Kind::integers}}, transpose);
  add("slice", {{"start"}, {"stop"}, {"step"}, axis}, slice);
  add("reshape", {shape}, reshape).is_transparent = true;
  add("broadcast", {shape}, broadcast);
  add("unsqueeze", {axis}, unsqueeze).is_transparent = true;
  add("squeeze", {axis}, squeeze);
  add("reverse", {axis}, reverse);
  add("split", {{"parts", Kind::integer, {}, true}, {"part"}, axis}, split);
  add("diagonal", {}, diagonal);
}

}  // namespace kerncheck::ops
