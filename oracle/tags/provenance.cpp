#include "oracle/tags/provenance.hpp"

namespace kerncheck {
namespace {

// An index or a mask is known only if it is a leaf.
std::optional<int64_t> control_value(const Case& test, size_t step, int64_t position) {
  const Step& source = test.program.steps[step];
  if (!source.is_leaf()) return std::nullopt;
  return static_cast<int64_t>(test.tensors.at(source.name).tensor.value(position));
}

}  // namespace

Picker picker_for(const Case& test, const Step& step, const BoundStep& bound) {
  if (bound.op->picker) {
    return bound.op->picker(bound.inputs, bound.attributes, [&](int64_t position) {
      return control_value(test, step.inputs[1], position);
    });
  }
  std::vector<IndexMap> maps;
  maps.reserve(bound.inputs.size());
  for (const Shape& shape : bound.inputs) {
    maps.push_back(bound.op->movement ? bound.op->movement(shape, bound.attributes)
                                      : broadcast_map(shape, bound.shape));
  }
  return [&, maps](int64_t position, std::vector<Pick>& picks) {
    const std::optional<int64_t> mask =
        bound.op->selects ? control_value(test, step.inputs[0], maps[0].at(position))
                          : std::nullopt;
    for (size_t which = bound.op->selects ? 1 : 0; which < maps.size(); ++which) {
      if (!mask || (*mask != 0) == (which == 1)) picks.push_back({which, maps[which].at(position)});
    }
    return true;
  };
}

Provenance::Provenance(const Case& test)
    : carriers_(test.program.steps.size()), sources_(carriers_.size()), used_(carriers_.size()) {
  for (size_t number = 0; number < carriers_.size(); ++number) {
    const Step& step = test.program.steps[number];
    sources_[number].assign(element_count(step.shape), Steps{1} << number);
    if (step.is_leaf()) continue;
    const OpDef& op = find_op(step.op);
    if (!op.only_moves() && !op.selects && !op.converts) continue;
    for (size_t which = 0; which < step.inputs.size(); ++which) {
      if (op.role(which) == Role::values) carriers_[number].push_back(step.inputs[which]);
    }
    follow(test, number);
  }
}

void Provenance::follow(const Case& test, size_t number) {
  const Step& step = test.program.steps[number];
  const BoundStep bound = bind_step(test.program, number);
  const Picker picker = picker_for(test, step, bound);
  std::vector<Pick> picks;
  for (int64_t position = 0; Steps & from : sources_[number]) {
    picks.clear();
    if (!picker(position++, picks)) picks.clear();
    from = 0;
    for (const auto [which, at] : picks) {
      from |= sources_[step.inputs[which]][at];
      used_[number] |= Steps{1} << step.inputs[which];
    }
  }
}

}  // namespace kerncheck
