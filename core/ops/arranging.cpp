// Defines the ops that stack, repeat, roll, pad or take a window. An IndexMap of the result's shape
// cannot express them, so each has a Picker.

#include <algorithm>

#include "core/ops/families.hpp"
#include "core/util/error.hpp"

namespace kerncheck::ops {
namespace {

constexpr int64_t kMaxCount = 1 << 30;

int64_t bounded(const Attributes& attributes, std::string_view name, int64_t least) {
  const int64_t value = attributes.integer(name, std::max<int64_t>(least, 0));
  if (value < least || value > kMaxCount)
    throw InputError("{} must be from {} to {}, not {}", name, least, kMaxCount, value);
  return value;
}

// The rows of an op that changes one axis of its first input.
struct Along {
  size_t axis;
  Rows from;

  Along(Inputs inputs, const Attributes& attributes)
      : axis(attributes.axis(inputs[0].size())), from(inputs[0], axis) {}

  // `source` takes a place in a result's row, and gives one in the input's or else the scalar.
  template <class Source>
  [[nodiscard]] Picker picker(const Shape& result, Source source) const {
    return [from = from, to = Rows(result, axis), source](int64_t position, auto& picks) {
      const std::optional<int64_t> place = source(to.place_of(position));
      picks.push_back(place ? Pick{0, from.at(to.row_of(position), *place)} : Pick{1, 0});
      return true;
    };
  }
};

Shape stack_shape(Inputs inputs, const Attributes& attributes) {
  for (const Shape& part : inputs) {
    if (part != inputs[0])
      throw InputError("shapes {} and {} differ", bracketed(inputs[0]), bracketed(part));
  }
  Shape result = inputs[0];
  result.insert(result.begin() + static_cast<ptrdiff_t>(attributes.axis(result.size() + 1)),
                std::ssize(inputs));
  return result;
}

Picker stack(Inputs inputs, const Attributes& attributes, const Indices& /*indices*/) {
  const Rows rows(stack_shape(inputs, attributes), attributes.axis(inputs[0].size() + 1));
  return [rows](int64_t position, auto& picks) {
    picks.push_back({static_cast<size_t>(rows.place_of(position)), rows.row_of(position)});
    return true;
  };
}

Shape tile_shape(Inputs inputs, const Attributes& attributes) {
  Shape result = attributes.integers("reps");
  if (result.size() != inputs[0].size() ||
      std::ranges::any_of(result, [](int64_t count) { return count < 0; })) {
    throw InputError("reps={} must hold a count for each axis of {}", bracketed(result),
                     bracketed(inputs[0]));
  }
  for (size_t axis = 0; axis < result.size(); ++axis)
    result[axis] = element_count({result[axis], inputs[0][axis]});
  return result;
}

Picker tile(Inputs inputs, const Attributes& attributes, const Indices& /*indices*/) {
  const std::vector<int64_t> reps = attributes.integers("reps");
  const Strides dense = dense_strides(inputs[0]);
  IndexMap map;
  for (size_t axis = 0; axis < reps.size(); ++axis) {
    map.shape.insert(map.shape.end(), {reps[axis], inputs[0][axis]});
    map.strides.insert(map.strides.end(), {0, dense[axis]});
  }
  return [map = map.merged()](int64_t position, auto& picks) {
    picks.push_back({0, map.at(position)});
    return true;
  };
}

Shape repeat_shape(Inputs inputs, const Attributes& attributes) {
  const Along along(inputs, attributes);
  return with_extent(inputs[0], along.axis,
                     element_count({along.from.length, bounded(attributes, "count", 0)}));
}

Picker repeat(Inputs inputs, const Attributes& attributes, const Indices& /*indices*/) {
  return Along(inputs, attributes)
      .picker(repeat_shape(inputs, attributes),
              [count = attributes.integer("count", 1)](int64_t place) { return place / count; });
}

Shape roll_shape(Inputs inputs, const Attributes& attributes) {
  static_cast<void>(attributes.axis(inputs[0].size()));
  return inputs[0];
}

Picker roll(Inputs inputs, const Attributes& attributes, const Indices& /*indices*/) {
  const Along along(inputs, attributes);
  return along.picker(inputs[0], [n = along.from.length, shift = attributes.integer("shift", 0)](
                                     int64_t place) { return wrapped(place - shift, n); });
}

Shape pad_shape(Inputs inputs, const Attributes& attributes) {
  if (!inputs[1].empty()) throw InputError("the value must be a scalar");
  const Along along(inputs, attributes);
  const int64_t n = along.from.length;
  const int64_t spread =
      std::min(element_count({n, bounded(attributes, "between", 0) + 1}), int64_t{1} << 55) -
      (n > 0 ? attributes.integer("between", 0) : 0);
  const int64_t before = bounded(attributes, "before", -spread);
  const int64_t after = bounded(attributes, "after", -spread - std::min<int64_t>(before, 0));
  return with_extent(inputs[0], along.axis, before + spread + after);
}

Picker pad(Inputs inputs, const Attributes& attributes, const Indices& /*indices*/) {
  const Along along(inputs, attributes);
  return along.picker(pad_shape(inputs, attributes),
                      [n = along.from.length, before = attributes.integer("before", 0),
                       step = attributes.integer("between", 0) + 1](int64_t place) {
                        place -= before;
                        const bool inside = place >= 0 && place % step == 0 && place / step < n;
                        return inside ? std::optional(place / step) : std::nullopt;
                      });
}

Shape extend_shape(Inputs inputs, const Attributes& attributes) {
  const Along along(inputs, attributes);
  if (along.from.length == 0) throw InputError("it cannot extend an empty axis");
  return with_extent(inputs[0], along.axis,
                     bounded(attributes, "before", 0) +
                         std::min(along.from.length, int64_t{1} << 55) +
                         bounded(attributes, "after", 0));
}

Picker extend(Inputs inputs, const Attributes& attributes, const Indices& /*indices*/) {
  enum class Mode : uint8_t { edge, reflect, wrap };
  const Along along(inputs, attributes);
  return along.picker(extend_shape(inputs, attributes),
                      [n = along.from.length, before = attributes.integer("before", 0),
                       mode = static_cast<Mode>(attributes.integer("mode", 0))](int64_t place) {
                        place -= before;
                        if (mode == Mode::wrap) return wrapped(place, n);
                        if (mode == Mode::edge || n == 1)
                          return std::clamp<int64_t>(place, 0, n - 1);
                        return n - 1 - std::abs(wrapped(place, 2 * n - 2) - (n - 1));
                      });
}

// The length of the window, which the start must leave room for.
int64_t window_of(Inputs inputs, const Attributes& attributes) {
  const Along along(inputs, attributes);
  if (!inputs[1].empty()) throw InputError("the start must be a scalar");
  if (inputs.size() > 2) require_same_but_for(along.axis, inputs[0], inputs[2]);
  const int64_t size = inputs.size() > 2 ? inputs[2][along.axis] : bounded(attributes, "size", 0);
  if (size > along.from.length)
    throw InputError("{} elements do not fit in {}", size, along.from.length);
  return size;
}

Shape window_shape(Inputs inputs, const Attributes& attributes) {
  const int64_t size = window_of(inputs, attributes);
  if (inputs.size() > 2) return inputs[0];
  return with_extent(inputs[0], attributes.axis(inputs[0].size()), size);
}

Picker window(Inputs inputs, const Attributes& attributes, const Indices& indices) {
  const Rows whole = Along(inputs, attributes).from;
  const Rows part = whole.with_length(window_of(inputs, attributes));
  return [whole, part, indices, updates = inputs.size() > 2](int64_t position, auto& picks) {
    const std::optional<int64_t> given = indices(0);
    if (!given) return false;
    const int64_t start = std::clamp<int64_t>(*given < 0 ? *given + whole.length : *given, 0,
                                              whole.length - part.length);
    if (!updates) {
      picks.push_back({0, whole.at(part.row_of(position), start + part.place_of(position))});
    } else if (const int64_t at = whole.place_of(position) - start; at >= 0 && at < part.length) {
      picks.push_back({2, part.at(whole.row_of(position), at)});
    } else {
      picks.push_back({0, position});
    }
    return true;
  };
}

}  // namespace

void add_arranging(std::vector<OpDef>& ops) {
  const auto add = [&](std::string_view name, size_t inputs,
                       const std::vector<AttributeDef>& attributes, auto* shape,
                       auto* picker) -> OpDef& {
    return ops.emplace_back(OpDef{.name = name,
                                  .min_inputs = inputs,
                                  .max_inputs = inputs,
                                  .attributes = attributes,
                                  .shape = shape,
                                  .whole = Whole::if_inputs_are,
                                  .picker = picker});
  };
  const AttributeDef axis{"axis"};
  const AttributeDef before{"before"};
  const AttributeDef after{"after"};
  const auto needed = [](std::string_view name, Kind kind = Kind::integer) {
    return AttributeDef{name, kind, {}, true};
  };
  add("stack", 1, {axis}, stack_shape, stack).max_inputs = 64;
  add("tile", 1, {needed("reps", Kind::integers)}, tile_shape, tile);
  add("repeat", 1, {needed("count"), axis}, repeat_shape, repeat);
  add("roll", 1, {needed("shift"), axis}, roll_shape, roll);
  add("pad", 1, {before, after, {"between"}, axis}, pad_shape, pad).max_inputs = 2;
  ops.back().named_inputs = {{"value"}};
  add("extend", 1, {before, after, {"mode", Kind::word, {"edge", "reflect", "wrap"}}, axis},
      extend_shape, extend);
  const std::vector indexed{Role::values, Role::index};
  add("dynamic_slice", 2, {needed("size"), axis}, window_shape, window).roles = indexed;
  add("dynamic_update", 3, {axis}, window_shape, window).roles = indexed;
}

}  // namespace kerncheck::ops
