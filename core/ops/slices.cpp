// Defines `read_slices` and `write_slices`. They model a pipelined kernel as a plain loop that
// reads one slice and stores one slice at each step.

#include "core/ops/slices.hpp"

#include <algorithm>
#include <memory>

#include "core/ops/families.hpp"
#include "core/util/error.hpp"

namespace kerncheck {

Slicing::Slicing(const Shape& tensor, const Shape& table, const Attributes& attributes)
    : grid(table), size(attributes.integers("size")) {
  if (size.empty() || size.size() > tensor.size() || std::ranges::min(size) < 1) {
    throw InputError("size must be positive for some leading axes of {}, not {}", bracketed(tensor),
                     bracketed(size));
  }
  const auto count = std::ssize(size);
  extents.assign(tensor.begin(), tensor.begin() + count);
  rest.assign(tensor.begin() + count, tensor.end());
  if (table.size() > 1 || (count > 1 && !table.empty())) {
    columns = grid.back();
    grid.pop_back();
  }
  if (columns != count && columns != 2 * count) {
    throw InputError(
        "the starts have the shape {}, but their last axis must have {} (a start for each entry of "
        "size) or {} (and then a size for each)",
        bracketed(table), count, 2 * count);
  }
}

Shape Slicing::stacked() const {
  Shape shape = grid;
  shape.insert(shape.end(), size.begin(), size.end());
  shape.insert(shape.end(), rest.begin(), rest.end());
  return shape;
}

void Slicing::for_each_place(const int64_t* row,
                             const std::function<void(int64_t, int64_t)>& visit) const {
  const auto descend = [&](const auto& self, size_t axis, int64_t within, int64_t place) -> void {
    if (axis == axes()) return visit(within, place);
    const int64_t length = has_sizes() ? std::min(row[axes() + axis], size[axis]) : size[axis];
    const int64_t end = std::min(length, extents[axis] - row[axis]);
    for (int64_t i = std::max<int64_t>(-row[axis], 0); i < end; ++i)
      self(self, axis + 1, within * size[axis] + i, place * extents[axis] + row[axis] + i);
  };
  descend(descend, 0, 0, 0);
}

namespace ops {
namespace {

constexpr int64_t kNowhere = -1;

std::optional<std::vector<int64_t>> table_of(const Slicing& slicing, const Indices& indices) {
  std::vector<int64_t> table(slicing.steps() * slicing.columns);
  for (int64_t i = 0; int64_t& entry : table) {
    const std::optional<int64_t> given = indices(i++);
    if (!given) return std::nullopt;
    entry = *given;
  }
  return table;
}

// `origins` holds, for each place along the sliced axes, where in input `source` it comes from.
// `otherwise` picks for the places that have none.
Picker picker_from_table(const Slicing& slicing, std::vector<int64_t> origins, size_t source,
                         Picker otherwise) {
  return [origins = std::make_shared<std::vector<int64_t>>(std::move(origins)), source,
          otherwise = std::move(otherwise),
          rest = element_count(slicing.rest)](int64_t position, std::vector<Pick>& picks) {
    const int64_t from = (*origins)[position / rest];
    if (from == kNowhere) return otherwise(position, picks);
    picks.push_back({source, from * rest + position % rest});
    return true;
  };
}

bool unknown(int64_t /*position*/, std::vector<Pick>& /*picks*/) { return false; }

Shape read_shape(Inputs inputs, const Attributes& attributes) {
  if (inputs.size() > 2 && !inputs[2].empty())
    throw InputError("a third input is the scalar to pad with");
  return Slicing(inputs[0], inputs[1], attributes).stacked();
}

Picker read(Inputs inputs, const Attributes& attributes, const Indices& indices) {
  const Slicing slicing(inputs[0], inputs[1], attributes);
  const auto table = table_of(slicing, indices);
  if (!table) return unknown;
  const int64_t whole = element_count(slicing.size);
  std::vector<int64_t> origins(slicing.steps() * whole, kNowhere);
  for (int64_t step = 0; step < slicing.steps(); ++step) {
    slicing.for_each_place(&(*table)[step * slicing.columns], [&](int64_t within, int64_t place) {
      origins[step * whole + within] = place;
    });
  }
  return picker_from_table(slicing, std::move(origins), 0,
                           [pads = inputs.size() > 2](int64_t, auto& picks) {
                             if (pads) picks.push_back({2, 0});
                             return pads;
                           });
}

Shape write_shape(Inputs inputs, const Attributes& attributes) {
  const Shape wanted = Slicing(inputs[0], inputs[1], attributes).stacked();
  if (inputs[2] == wanted) return inputs[0];
  throw InputError("the slices must have the shape {}, not {}", bracketed(wanted),
                   bracketed(inputs[2]));
}

Picker write(Inputs inputs, const Attributes& attributes, const Indices& indices) {
  const Slicing slicing(inputs[0], inputs[1], attributes);
  const auto table = table_of(slicing, indices);
  if (!table) return unknown;
  const auto profile = static_cast<PipelineProfile>(attributes.integer("profile", 0));
  const int64_t whole = element_count(slicing.size);
  std::vector<int64_t> origins(element_count(slicing.extents), kNowhere);
  for (int64_t step = 0, steps = slicing.steps(); step < steps; ++step) {
    const int64_t* row = &(*table)[step * slicing.columns];
    const bool is_first =
        step == 0 || !std::equal(row, row + slicing.axes(), row - slicing.columns);
    const bool is_flush =
        profile == PipelineProfile::first_visit_and_last_step && step + 1 == steps;
    if (profile != PipelineProfile::every_visit && !is_first && !is_flush) continue;
    slicing.for_each_place(
        row, [&](int64_t within, int64_t place) { origins[place] = step * whole + within; });
  }
  return picker_from_table(slicing, std::move(origins), 2,
                           [keeps = !attributes.flag("rest")](int64_t position, auto& picks) {
                             if (keeps) picks.push_back({0, position});
                             return keeps;
                           });
}

}  // namespace

void add_slices(std::vector<OpDef>& ops) {
  const auto add = [&](std::string_view name, size_t inputs, auto* shape, auto* picker) -> OpDef& {
    return ops.emplace_back(OpDef{.name = name,
                                  .min_inputs = inputs,
                                  .max_inputs = 3,
                                  .attributes = {{"size", Kind::integers, {}, true}},
                                  .shape = shape,
                                  .whole = Whole::if_inputs_are,
                                  .roles = {Role::values, Role::index},
                                  .picker = picker});
  };
  add("read_slices", 2, read_shape, read).slice_access = OpDef::SliceAccess::reads;
  add("write_slices", 3, write_shape, write).slice_access = OpDef::SliceAccess::writes;
  std::vector<AttributeDef>& options = ops.back().attributes;
  options.push_back({"profile", Kind::word, {kProfiles.begin(), kProfiles.end()}});
  options.push_back({"rest", Kind::word, {"kept", "any"}});
}

}  // namespace ops
}  // namespace kerncheck
