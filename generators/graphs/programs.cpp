#include "generators/graphs/programs.hpp"

#include <algorithm>

#include "core/ops/op_def.hpp"
#include "core/util/error.hpp"
#include "generators/graphs/chains.hpp"
#include "generators/graphs/recipes.hpp"

namespace kerncheck {
namespace {

using Family = GraphCapabilities::Family;
using Size = ProgramBuilder::Size;

constexpr int kAttemptsPerOp = 12;
constexpr int kOpsPerChain = 6;
constexpr int kMaxPrograms = 1000;
constexpr int64_t kLeastSingleOperand = 16;

// Tags and scales come from a few ops, which must be common, and go wrong where values meet.
double emphasis(const GraphCapabilities& capabilities, const Step& operand,
                const OpRecipe& recipe) {
  if (capabilities.family == Family::values) return 1;
  const OpDef& op = find_op(recipe.op);
  if (capabilities.family == Family::qdq) return op.role(1) == Role::scale ? 6 : 1;
  if (op.only_moves() || op.selects || op.converts) return op.max_inputs > 2 ? 2 : 1;
  const bool sets_a_tag = std::ranges::count(capabilities.sources, recipe.op) > 0;
  const bool is_input = operand.is_leaf() && operand.leaf == Step::Leaf::input;
  return (sets_a_tag ? (is_input ? 60 : 1) : 0.3) / recipe.weight;
}

// After a product comes what compilers fuse into it: elementwise ops, and reductions.
double tall_weight(const Program& program, size_t operand, const OpRecipe& recipe) {
  const auto multiplies = [](std::string_view op) {
    return !op.empty() && find_op(op).multiplications;
  };
  const bool has_product = std::ranges::any_of(
      program.behind(operand), [&](size_t step) { return multiplies(program.steps[step].op); });
  return recipe.tall_weight / (has_product && multiplies(recipe.op) ? 20 : 1);
}

void add_op(ProgramBuilder& builder, const GraphCapabilities& capabilities,
            const Steering& steering, Size size) {
  const bool branches = builder.random.one_in(size == Size::tall ? 8 : 3);
  const size_t x = branches ? builder.values[builder.random.below(std::ssize(builder.values))]
                            : builder.values.back();
  const Step operand = builder[x];
  std::vector<const OpRecipe*> recipes;
  std::vector<double> weights;
  for (const OpRecipe& recipe : all_recipes()) {
    const auto spellings = capabilities.spellings.find(recipe.op);
    if (spellings == capabilities.spellings.end() || !recipe.suits(operand.dtype)) continue;
    const bool has_untried = std::ranges::any_of(spellings->second, [&](const std::string& name) {
      return !steering.has_tried(features::spelled(recipe.op, name));
    });
    recipes.push_back(&recipe);
    weights.push_back(size == Size::tall ? tall_weight(builder.program, x, recipe)
                                         : recipe.weight * emphasis(capabilities, operand, recipe) *
                                               (has_untried ? 2 : 1) *
                                               steering.weight(features::pair(operand, recipe.op)));
  }
  require(!recipes.empty());
  const OpRecipe& recipe = *recipes[weighted(weights, builder.random)];
  recipe.apply(builder, recipe.op, x);
}

// The ops all work along one axis where they can, since only then is there anything to merge.
void add_chain(ProgramBuilder& builder, const Steering& steering) {
  builder.favourite_axis = builder.random.below(kMaxRank);
  const std::vector<std::string_view>& ops = draw_merging_ops(builder.random);
  for (int64_t length = builder.between(2, 4); length > 0; --length) {
    const size_t x = builder.values.back();
    std::vector<double> weights;
    weights.reserve(ops.size());
    for (const std::string_view op : ops)
      weights.push_back(steering.weight(features::pair(builder[x], op)));
    const std::string_view op = ops[weighted(weights, builder.random)];
    const OpRecipe& recipe = *std::ranges::find(all_recipes(), op, &OpRecipe::op);
    require(recipe.suits(builder[x].dtype));
    recipe.apply(builder, op, x);
  }
}

// What nothing reads is returned, and now and then something else.
void choose_outputs(Program& program, Random& random) {
  std::vector<bool> read(program.steps.size());
  for (size_t i = program.steps.size(); i-- > 0;) {
    Step& step = program.steps[i];
    step.returned = !step.is_leaf() && (!read[i] || random.one_in(8));
    for (const size_t input : step.inputs) read[input] = true;
  }
  program.prune();
}

}  // namespace

std::optional<Program> draw_single_op(const GraphCapabilities& capabilities,
                                      const SpellingLookup& spellings_for, const OpRecipe& recipe,
                                      DType dtype, Random& random) {
  GraphCapabilities plain = capabilities;
  plain.contexts.clear();
  const Steering none;
  const auto& mode =
      *std::ranges::max_element(capabilities.modes, {}, &GraphCapabilities::Mode::weight);
  std::optional<Program> best;
  for (int attempt = 0; attempt < 3 * kAttemptsPerOp && (!best || best->op_count() > 1);
       ++attempt) {
    ProgramBuilder builder(plain, spellings_for, none, random, Size::small);
    try {
      const size_t x = builder.start(dtype);
      require(element_count(builder[x].shape) >= kLeastSingleOperand);
      recipe.apply(builder, recipe.op, x);
    } catch (const UnsuitableOp&) {
      continue;
    }
    Program& program = builder.program;
    choose_outputs(program, random);
    program.mode = mode.name;
    program.stepwise = !mode.fuses;
    const bool has_it = std::ranges::any_of(program.steps, [&](const Step& step) {
      return step.op == recipe.op && element_count(step.shape) > 0;
    });
    if (has_it && (!best || program.op_count() < best->op_count())) best = std::move(program);
  }
  return best;
}

Program draw_program(const GraphCapabilities& capabilities, const SpellingLookup& spellings_for,
                     const Steering& steering, Random& random) {
  std::vector<double> weights;
  weights.reserve(capabilities.modes.size());
  for (const auto& mode : capabilities.modes) weights.push_back(mode.weight);
  const GraphCapabilities::Mode& mode = capabilities.modes[weighted(weights, random)];
  const auto size =
      static_cast<Size>(capabilities.family == Family::values
                            ? weighted({12, 3, mode.fuses ? capabilities.tall_weight : 1}, random)
                            : 0);
  const bool has_chains = capabilities.family == Family::values && mode.fuses && size != Size::tall;
  for (int tries = 0; tries < kMaxPrograms; ++tries) {
    ProgramBuilder builder(capabilities, spellings_for, steering, random, size);
    int64_t wanted =
        size == Size::tall ? builder.between(2, 4) : builder.between(1, capabilities.most_ops);
    for (int64_t attempts = kAttemptsPerOp * wanted; wanted > 0 && attempts > 0; --attempts) {
      const size_t before = builder.program.steps.size();
      try {
        if (before == 0) builder.start();
        if (has_chains && builder.random.one_in(kOpsPerChain)) {
          add_chain(builder, steering);
          --wanted;
        } else {
          add_op(builder, capabilities, steering, size);
        }
        --wanted;
      } catch (const UnsuitableOp&) {
        builder.truncate(before);
      }
      builder.favourite_axis.reset();
    }
    if (builder.program.steps.empty()) continue;
    choose_outputs(builder.program, random);
    builder.program.mode = mode.name;
    builder.program.stepwise = !mode.fuses;
    return std::move(builder.program);
  }
  throw Unsupported("the target has a spelling for none of the graphs that were drawn");
}

}  // namespace kerncheck
