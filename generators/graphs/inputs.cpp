// Generates the contents and layouts of a program's leaves.

#include <cmath>

#include "core/graphs/lowering.hpp"
#include "generators/graphs/programs.hpp"
#include "generators/layouts.hpp"
#include "generators/regimes.hpp"
#include "generators/values.hpp"

namespace kerncheck {
namespace {

void restrict_to_use(const Program& program, size_t user, size_t which, TensorSpec& spec) {
  const Step& step = program.steps[user];
  const OpDef& op = find_op(step.op);
  const Role role = op.role(which);
  if (role != Role::values) spec.role = role;
  if (role == Role::scale) spec.range = kScaleRange;
  if (role == Role::index) {
    const BoundStep bound = bind_step(program, user);
    spec.range = index_range(bound.inputs[0], bound.attributes);
  }
  if (op.divides_integers && which == 1 && !info(spec.dtype).format) {
    spec.range = {1, HUGE_VAL};
    if (info(spec.dtype).is_signed) spec.also = {-1, -2, -7};
  }
}

// The values are nonzero, almost surely distinct, and far outside any fixed range, so that a tag
// which is untrue of them can be refuted.
void fill_for_tags(Tensor& tensor, Random& random) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double sign = random.sign();
    tensor.set_value(i, sign * 50 * std::exp2(-4 * random.uniform()));
  }
}

void fill(const TensorSpec& spec, TensorSlice& slice, const GraphCapabilities& capabilities,
          size_t regime, Random& random) {
  const bool mixes = regime != 0 && random.one_in(3);
  Choices choices({mixes ? random.next() : 0, random.next()});
  draw_values(spec, slice, regime, choices);
  if (capabilities.family == GraphCapabilities::Family::tags && spec.role == Role::values &&
      info(spec.dtype).format)
    fill_for_tags(slice.tensor, random);
}

// Equal formulas for a derivative overflow in different places, so gradients get ordinary values.
size_t any_regime(const GraphCapabilities& capabilities, Random& random) {
  return capabilities.modes[0].backward ? 0 : random.below(std::ssize(all_regimes()));
}

}  // namespace

Domain domain_of(const Program& program, const GraphCapabilities& capabilities) {
  Domain domain;
  for (size_t leaf = 0; leaf < program.steps.size(); ++leaf) {
    const Step& step = program.steps[leaf];
    if (!step.is_leaf()) continue;
    TensorSpec spec{.name = step.name, .dtype = step.dtype, .read = true};
    for (const int64_t extent : step.shape) spec.shape.push_back(SyntaxNode::of(extent));
    if (capabilities.has_strides && step.leaf == Step::Leaf::input) spec.strides = StrideKind::any;
    for (size_t user = leaf + 1; user < program.steps.size(); ++user) {
      const std::vector<size_t>& inputs = program.steps[user].inputs;
      for (size_t which = 0; which < inputs.size(); ++which) {
        if (inputs[which] == leaf) restrict_to_use(program, user, which, spec);
      }
    }
    domain.tensors.push_back(std::move(spec));
  }
  return domain;
}

Case draw_case(Program program, const GraphCapabilities& capabilities, Random& random) {
  const Domain domain = domain_of(program, capabilities);
  Case test = domain.shaped({});
  test.program = std::move(program);
  for (const TensorSpec& spec : domain.tensors) {
    TensorSlice& slice = test.tensors.at(spec.name);
    const bool is_constant =
        std::ranges::find(test.program.steps, spec.name, &Step::name)->leaf == Step::Leaf::constant;
    // Constants are never redrawn, so this is their only chance to get an unusual regime.
    fill(spec, slice, capabilities,
         is_constant && random.one_in(4) ? any_regime(capabilities, random) : 0, random);
    Choices choices(random.words(2));
    const std::vector<Strides> strides = draw_strides(spec, slice.tensor.shape, choices);
    if (strides.empty()) continue;
    slice.layout.strides = strides.back();
    if (slice.view().span() > 16 * slice.tensor.size() + 4096)
      slice.layout.strides = spec.strides_for(slice.tensor.shape);
  }
  return test;
}

void redraw_inputs(Case& test, const GraphCapabilities& capabilities, Random& random) {
  const size_t regime = any_regime(capabilities, random);
  const Domain domain = domain_of(test.program, capabilities);
  for (const TensorSpec& spec : domain.tensors) {
    if (std::ranges::find(test.program.steps, spec.name, &Step::name)->leaf != Step::Leaf::input)
      continue;
    TensorSlice& slice = test.tensors.at(spec.name);
    fill(spec, slice, capabilities, regime, random);
    Choices choices(random.words(1));
    if (capabilities.has_strides) slice.layout.start = draw_start(spec, choices);
  }
}

void redraw_inputs(Case& test, const GraphCapabilities& capabilities, size_t regime, bool shifted,
                   Random& random) {
  for (const TensorSpec& spec : domain_of(test.program, capabilities).tensors) {
    if (std::ranges::find(test.program.steps, spec.name, &Step::name)->leaf != Step::Leaf::input)
      continue;
    TensorSlice& slice = test.tensors.at(spec.name);
    Choices choices({0, random.next()});
    draw_values(spec, slice, regime, choices);
    const Shape& shape = slice.tensor.shape;
    slice.layout.start = shifted ? 1 + random.below(7) : 0;
    slice.layout.strides =
        spec.strides_for(shape, {}, std::vector<int64_t>(shifted ? shape.size() : 0, 1));
  }
}

}  // namespace kerncheck
