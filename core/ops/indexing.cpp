// Defines concatenation, and the ops that move elements by an index tensor: gathers and scatters.

#include <algorithm>
#include <memory>

#include "core/ops/families.hpp"
#include "core/util/error.hpp"

namespace kerncheck::ops {
namespace {

std::optional<int64_t> in_bounds(std::optional<int64_t> index, int64_t extent) {
  if (!index || *index < -extent || *index >= extent) return std::nullopt;
  return *index < 0 ? *index + extent : *index;
}

Shape concat_shape(Inputs inputs, const Attributes& attributes) {
  const size_t axis = attributes.axis(inputs[0].size());
  Shape result = with_extent(inputs[0], axis, 0);
  for (const Shape& part : inputs) {
    require_same_but_for(axis, inputs[0], part);
    result[axis] += std::min(part[axis], int64_t{1} << 55);
  }
  return result;
}

Picker concat(Inputs inputs, const Attributes& attributes, const Indices& /*indices*/) {
  const size_t axis = attributes.axis(inputs[0].size());
  std::vector<int64_t> lengths;
  for (const Shape& part : inputs) lengths.push_back(part[axis]);
  return [lengths, rows = Rows(concat_shape(inputs, attributes), axis)](int64_t position,
                                                                        auto& picks) {
    size_t part = 0;
    int64_t place = rows.place_of(position);
    for (; place >= lengths[part]; ++part) place -= lengths[part];
    picks.push_back({part, rows.with_length(lengths[part]).at(rows.row_of(position), place)});
    return true;
  };
}

Shape gather_shape(Inputs inputs, const Attributes& attributes) {
  if ((attributes.indexing() == Indexing::fill) != (inputs.size() > 2) ||
      (inputs.size() > 2 && !inputs[2].empty()))
    throw InputError("a third input goes with mode='fill', and is the scalar to fill with");
  Shape result = inputs[0];
  const auto axis = static_cast<ptrdiff_t>(attributes.axis(result.size()));
  result.insert(result.erase(result.begin() + axis), inputs[1].begin(), inputs[1].end());
  return result;
}

Shape take_along_shape(Inputs inputs, const Attributes& attributes) {
  require_same_but_for(attributes.axis(inputs[0].size()), inputs[0], inputs[1]);
  return inputs[1];
}

template <bool index_per_element>
Picker take(Inputs inputs, const Attributes& attributes, const Indices& indices) {
  const size_t axis = attributes.axis(inputs[0].size());
  const Rows from(inputs[0], axis);
  const Rows to = from.with_length(index_per_element ? inputs[1][axis] : element_count(inputs[1]));
  return [from, to, indices, mode = attributes.indexing()](int64_t position, auto& picks) {
    std::optional<int64_t> given = indices(index_per_element ? position : to.place_of(position));
    if (given && from.length > 0 && mode == Indexing::wrap) given = wrapped(*given, from.length);
    if (given && from.length > 0 && mode == Indexing::clip)
      given = std::clamp<int64_t>(*given, 0, from.length - 1);
    const auto index = in_bounds(given, from.length);
    if (!index && !(given && mode == Indexing::fill)) return false;
    picks.push_back(index ? Pick{0, from.at(to.row_of(position), *index)} : Pick{2, 0});
    return true;
  };
}

void require_index_for(const Shape& updates, const Shape& index, size_t axis) {
  if (index == updates || index == Shape{updates[axis]}) return;
  throw InputError("the indices must have the shape [{}] or {}, not {}", updates[axis],
                   bracketed(updates), bracketed(index));
}

Shape scatter_shape(Inputs inputs, const Attributes& attributes) {
  const size_t axis = attributes.axis(inputs[0].size());
  require_same_but_for(axis, inputs[0], inputs[2]);
  require_index_for(inputs[2], inputs[1], axis);
  return inputs[0];
}

Shape segment_shape(Inputs inputs, const Attributes& attributes) {
  const size_t axis = attributes.axis(inputs[0].size());
  require_index_for(inputs[0], inputs[1], axis);
  return with_extent(inputs[0], axis, std::max<int64_t>(attributes.integer("segments", 0), 0));
}

// Appends the elements of input `source` whose index sends them to a position of `result`.
Picker arrivals(const Shape& result, size_t axis, Inputs inputs, size_t source,
                const Indices& indices, bool drops_strays) {
  const Rows to(result, axis);
  const Rows from(inputs[source], axis);
  const bool shared = inputs[1].size() != result.size();
  auto moves = std::make_shared<std::vector<std::pair<int64_t, int64_t>>>();  // To, and from where.
  for (int64_t i = 0, count = element_count(inputs[1]); i < count; ++i) {
    const std::optional<int64_t> given = indices(i);
    if (given && drops_strays && (*given < 0 || *given >= to.length)) continue;
    const auto index = in_bounds(given, to.length);
    if (!index) return [](int64_t, auto&) { return false; };
    moves->emplace_back(shared ? *index : to.at(from.row_of(i), *index),
                        shared ? i : from.place_of(i));
  }
  std::ranges::sort(*moves);
  return [=](int64_t position, auto& picks) {
    const int64_t key = shared ? to.place_of(position) : position;
    for (auto entry =
             std::lower_bound(moves->begin(), moves->end(), std::pair<int64_t, int64_t>{key, 0});
         entry != moves->end() && entry->first == key; ++entry) {
      picks.push_back({source, from.at(to.row_of(position), entry->second)});
    }
    return true;
  };
}

template <bool adds>
Picker scatter(Inputs inputs, const Attributes& attributes, const Indices& indices) {
  const size_t axis = attributes.axis(inputs[0].size());
  return [updates = arrivals(inputs[0], axis, inputs, 2, indices, false)](int64_t position,
                                                                          auto& picks) {
    const size_t before = picks.size();
    const bool known = updates(position, picks);
    if (adds || picks.size() == before) picks.push_back({0, position});
    return known;
  };
}

Picker segments(Inputs inputs, const Attributes& attributes, const Indices& indices) {
  return arrivals(segment_shape(inputs, attributes), attributes.axis(inputs[0].size()), inputs, 0,
                  indices, true);
}

}  // namespace

void require_same_but_for(size_t axis, const Shape& a, const Shape& b) {
  if (a.size() == b.size() && with_extent(a, axis, 0) == with_extent(b, axis, 0)) return;
  throw InputError("shapes {} and {} may differ only in axis {}", bracketed(a), bracketed(b), axis);
}

void add_indexing(std::vector<OpDef>& ops) {
  const auto add = [&](std::string_view name, size_t inputs, auto* shape, auto* picker) -> OpDef& {
    return ops.emplace_back(OpDef{.name = name,
                                  .min_inputs = inputs,
                                  .max_inputs = inputs,
                                  .attributes = {{"axis"}},
                                  .shape = shape,
                                  .whole = Whole::if_inputs_are,
                                  .roles = {Role::values, inputs > 1 ? Role::index : Role::values},
                                  .picker = picker});
  };
  add("concat", 1, concat_shape, concat).max_inputs = 64;
  ops.back().combines = OpDef::Combines::as_parts;
  add("gather", 2, gather_shape, take<false>).max_inputs = 3;
  ops.back().attributes.push_back(
      {"mode", Kind::word, {"inside", "signed", "clip", "wrap", "fill"}});
  add("take_along", 2, take_along_shape, take<true>);
  add("scatter", 3, scatter_shape, scatter<false>).overwrites = true;
  add("scatter_add", 3, scatter_shape, scatter<true>).adds_picks = true;
  add("segment_sum", 2, segment_shape, segments).adds_picks = true;
  ops.back().attributes.push_back({"segments", Kind::integer, {}, true});
}

}  // namespace kerncheck::ops
