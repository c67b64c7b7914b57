#include "fuzz/graphs/edits.hpp"

#include <algorithm>
#include <utility>

#include "core/graphs/lowering.hpp"
#include "core/util/error.hpp"
#include "generators/graphs/programs.hpp"

namespace kerncheck {
namespace {

using List = std::vector<int64_t>;

template <class T>
T* option(Step& step, std::string_view name) {
  const auto found = step.options.find(name);
  return found == step.options.end() ? nullptr : std::get_if<T>(&found->second);
}

bool binds(Program& program, size_t number) {
  try {
    program.steps[number].shape = bind_step(program, number).shape;
    return program.steps[number].shape.size() <= kMaxRank;
  } catch (const InputError&) {
    return false;
  }
}

// A `shape` must follow its operand, by one open extent or as a broadcast, and a count must fit it.
bool binds_once_mended(Program& program, size_t number) {
  if (binds(program, number)) return true;
  Step& step = program.steps[number];
  if (step.inputs.empty()) return false;
  const Shape& operand = program.steps[step.inputs[0]].shape;
  if (List* shape = option<List>(step, "shape")) {
    std::vector<List> tries(shape->size(), *shape);
    for (size_t axis = 0; axis < shape->size(); ++axis) tries[axis][axis] = -1;
    tries.insert(tries.end(), {{-1}, operand});
    tries.back().insert(tries.back().begin(), 2);
    return std::ranges::any_of(tries, [&](const List& other) {
      *shape = other;
      return binds(program, number) && !(*shape = step.shape).empty();
    });
  }
  for (const auto& [name, least] : {std::pair("k", 1), {"size", 1}, {"parts", 2}, {"part", 0}}) {
    if (auto* count = option<int64_t>(step, name)) *count = least;
  }
  return binds(program, number);
}

TensorSlice dense(Tensor tensor, std::string regime = "") {
  Layout layout{0, dense_strides(tensor.shape)};
  return {std::move(tensor), std::move(layout), std::move(regime)};
}

}  // namespace

void cut(Case& test, size_t step, Step::Leaf leaf, const Outputs& seen) {
  Step& old = test.program.steps[step];
  old = {.name = old.name, .dtype = old.dtype, .shape = old.shape, .leaf = leaf};
  const auto value = seen.find(old.name);
  if (value != seen.end() && value->second.shape == old.shape && value->second.dtype == old.dtype)
    test.tensors[old.name] = dense(value->second);
}

void bypass(Program& program, size_t step, size_t other) {
  for (Step& user : program.steps) std::ranges::replace(user.inputs, step, other);
  if (std::exchange(program.steps[step].returned, false))
    program.steps[other].returned = !program.steps[other].is_leaf();
}

void change_extents(Program& program, int64_t from, int64_t to, const AxisFilter& filter) {
  for (size_t number = 0; number < program.steps.size(); ++number) {
    Step& step = program.steps[number];
    List* shape = step.is_leaf() ? &step.shape : option<List>(step, "shape");
    for (int64_t back = 0; shape && back < std::ssize(*shape); ++back) {
      if (int64_t& extent = shape->end()[-1 - back]; extent == from && filter(number, back))
        extent = to;
    }
    auto* length = step.inputs.empty() ? option<int64_t>(step, "stop") : nullptr;
    if (length && *length == from && filter(number, 0)) *length = to;
  }
}

void drop_axis(Case& test, int64_t from_end, std::optional<size_t> only) {
  std::vector<Step>& steps = test.program.steps;
  // Backwards, so that each op still sees its operand's old rank.
  for (size_t number = steps.size(); number-- > 0;) {
    Step& step = steps[number];
    if (only && number != *only) continue;
    const int64_t rank = step.inputs.empty() ? step.rank() : steps[step.inputs[0]].rank();
    const int64_t axis = rank - 1 - from_end;
    if (axis < 0) continue;
    if (step.is_leaf() && step.shape[axis] == 1) {
      step.shape.erase(step.shape.begin() + axis);
      TensorSlice& slice = test.tensors.at(step.name);
      slice.tensor.shape = step.shape;
      slice.layout.strides.erase(slice.layout.strides.begin() + axis);
    }
    if (auto* own = option<int64_t>(step, "axis"); own && *own >= axis && *own > 0) --*own;
    if (List* reps = option<List>(step, "reps")) reps->erase(reps->begin() + axis);
    if (List* order = option<List>(step, "perm")) {
      std::erase(*order, axis);
      for (int64_t& other : *order) other -= other > axis ? 1 : 0;
    }
  }
}

void change_dtype(Case& test, DType from, DType to) {
  for (Step& step : test.program.steps) {
    if (auto* name = option<std::string>(step, "to"); name && *name == info(from).name)
      *name = info(to).name;
    if (step.dtype != from) continue;
    step.dtype = to;
    if (!step.is_leaf()) continue;
    Tensor& tensor = test.tensors.at(step.name).tensor;
    const Tensor old = std::exchange(tensor, Tensor::zeros(to, tensor.shape));
    for (int64_t i = 0; i < old.size(); ++i) tensor.set_value(i, old.value(i));
  }
}

void rename(Case& test) {
  auto old = std::exchange(test.tensors, {});
  for (size_t number = 0; Step & step : test.program.steps) {
    const std::string name = step.name_at(number++);
    if (step.is_leaf()) test.tensors[name] = std::move(old.at(step.name));
    step.name = name;
  }
}

std::optional<Case> settled(Case test, const GraphCapabilities& capabilities,
                            const SpellingLookup& spellings_for, Crop crop) {
  Program& program = test.program;
  program.prune();
  if (program.op_count() == 0) return std::nullopt;
  for (size_t number = 0; number < program.steps.size(); ++number) {
    Step& step = program.steps[number];
    if (step.is_leaf()) continue;
    if (!binds_once_mended(program, number) || !capabilities.spellings.contains(step.op))
      return std::nullopt;
    const std::vector<std::string> spellings = spellings_for(program, number);
    if (spellings.empty()) return std::nullopt;
    if (std::ranges::count(spellings, step.spelling) == 0) step.spelling = spellings[0];
  }
  const Domain domain = domain_of(program, capabilities);
  if (domain.refuse_shapes(domain.shaped({}))) return std::nullopt;
  const auto is_new = [&](const TensorSpec& spec) { return !test.tensors.contains(spec.name); };
  if (std::ranges::any_of(domain.tensors, is_new)) {
    Random random(0);
    test.tensors.merge(draw_case(program, capabilities, random).tensors);
  }
  Case result = resized(domain, test, {}, crop);
  result.program = std::move(program);
  return result;
}

}  // namespace kerncheck
