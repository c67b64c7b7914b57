#include "core/graphs/lowering.hpp"

#include <algorithm>
#include <set>

#include "core/domain/domain.hpp"
#include "core/spec/spec.hpp"
#include "core/util/error.hpp"

namespace kerncheck {
namespace {

// How a step looks to those after it in one compiled graph. Integers wrap, which leaves them
// unconstrained, and compilers drop a cast to a narrower float that a cast back undoes.
std::string as_intermediate(const Program& program, size_t number) {
  const Step& step = program.steps[number];
  const OpDef& op = find_op(step.op);
  const DTypeInfo& type = info(step.dtype);
  std::string text = program.expression(number);
  if (op.converts && type.format) return text.insert(text.size() - 1, ", optional=true");
  const bool may_wrap =
      !type.format && !op.only_moves() && !op.converts && op.route != Route::quantized;
  if (!may_wrap && !step.inputs.empty()) return text;
  return fmt::format("cast({}, to='{}')", text, type.name);
}

void require_well_formed(const Program& program, size_t number) {
  const Step& step = program.steps[number];
  const auto is_word = [](const auto& entry) {
    const auto* word = std::get_if<std::string>(&entry.second);
    return is_identifier(entry.first) && (!word || is_identifier(*word));
  };
  if (!is_identifier(step.name) || !(step.is_leaf() || is_identifier(step.op)) ||
      !std::ranges::all_of(step.options, is_word))
    throw InputError("its name, op and options must be plain words");
  if (std::ranges::any_of(step.inputs, [&](size_t input) { return input >= number; }))
    throw InputError("it must come after its inputs");
  if (step.shape.size() > kMaxRank ||
      static_cast<double>(element_count(step.shape)) > kMaxCaseElements)
    throw InputError("its shape {} is too large", bracketed(step.shape));
}

}  // namespace

Graph lower(const Program& program, size_t step, bool alone) {
  SpecScope scope{.tensors = {program.steps[step].name}, .file = "graph"};
  std::string text;
  for (const size_t number : alone ? program.steps[step].inputs : program.behind(step)) {
    const Step& earlier = program.steps[number];
    if (alone || earlier.is_leaf()) {
      scope.tensors.insert(earlier.name);
    } else if (number != step) {
      text += fmt::format("{} = {}\n", earlier.name, as_intermediate(program, number));
    }
  }
  return parse_spec(
      fmt::format("{}{} = {}", text, program.steps[step].name, program.expression(step)), scope);
}

BoundStep bind_step(const Program& program, size_t step) {
  Case shapes;
  std::vector<Shape> inputs;
  for (const size_t input : program.steps[step].inputs) {
    const Step& operand = program.steps[input];
    shapes.tensors[operand.name].tensor = {operand.dtype, operand.shape};
    inputs.push_back(operand.shape);
  }
  const Graph graph = lower(program, step, true);
  ShapeBinding binding = bind_inputs(graph, shapes);
  return {graph.nodes.back().op, std::move(binding.attributes.back()), std::move(inputs),
          std::move(binding.shapes.back()), binding.work};
}

void require_sound_program(const Case& test) {
  const Program& program = test.program;
  if (program.steps.size() > kMaxSteps) throw InputError("a graph has at most {} steps", kMaxSteps);
  std::set<std::string> names;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    in_context(fmt::format("step {}", i), [&] {
      require_well_formed(program, i);
      if (!names.insert(step.name).second) throw InputError("{} is named twice", step.name);
      if (!step.is_leaf()) {
        if (const Shape shape = bind_step(program, i).shape; shape != step.shape)
          throw InputError("its shape is {}, not {}", bracketed(shape), bracketed(step.shape));
        return;
      }
      const auto given = test.tensors.find(step.name);
      if (given == test.tensors.end() || given->second.tensor.dtype != step.dtype ||
          given->second.tensor.shape != step.shape ||
          (given->second.tensor.bytes.empty() && element_count(step.shape) > 0))
        throw InputError("there is no tensor {} of its dtype and shape", step.name);
      const TensorSlice& slice = given->second;
      if (slice.layout.start < 0 || slice.layout.start > kBufferAlignment || slice.is_vast() ||
          std::ranges::any_of(slice.layout.strides, [](int64_t stride) { return stride < 0; }) ||
          !slice.view().is_nested())
        throw InputError("{} cannot have that start and those strides", step.name);
    });
  }
  if (std::ranges::none_of(program.steps, [](const Step& s) { return s.returned && !s.is_leaf(); }))
    throw InputError("the graph returns nothing");
}

}  // namespace kerncheck
