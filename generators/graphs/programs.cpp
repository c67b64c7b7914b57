#include "generators/graphs/programs.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/ops.hpp"
#include "generators/graphs/recipes.hpp"

namespace kerncheck {
namespace {

using Family = Repertoire::Family;
using Size = Draft::Size;

constexpr int kAttemptsPerOp = 12;
constexpr int kMaxDrafts = 1000;
constexpr int64_t kLeastSingleOperand = 16;

// Tags and scales come from a few ops, which must be common, and go wrong where values meet.
double emphasis(const Repertoire& repertoire, const Step& operand, const Recipe& recipe) {
  if (repertoire.family == Family::values) return 1;
  const OpDef& op = find_op(recipe.op);
  if (repertoire.family == Family::qdq) return op.role(1) == Role::scale ? 6 : 1;
  if (op.only_moves() || op.selects || op.converts) return op.max_inputs > 2 ? 2 : 1;
  const bool sets_a_tag = std::ranges::count(repertoire.sources, recipe.op) > 0;
  const bool is_input = operand.is_leaf() && operand.leaf == Step::Leaf::input;
  return (sets_a_tag ? (is_input ? 60 : 1) : 0.3) / recipe.weight;
}

// After a product comes what compilers fuse into it: elementwise ops, and reductions.
double tall_weight(const Program& program, size_t operand, const Recipe& recipe) {
  const auto multiplies = [](std::string_view op) {
    return !op.empty() && find_op(op).multiplications;
  };
  const bool has_product = std::ranges::any_of(
      program.behind(operand), [&](size_t step) { return multiplies(program.steps[step].op); });
  return recipe.tall_weight / (has_product && multiplies(recipe.op) ? 20 : 1);
}

void add_op(Draft& draft, const Repertoire& repertoire, const Steering& steering, Size size) {
  const bool branches = draft.random.one_in(size == Size::tall ? 8 : 3);
  const size_t x =
      branches ? draft.values[draft.random.below(std::ssize(draft.values))] : draft.values.back();
  const Step operand = draft[x];
  std::vector<const Recipe*> recipes;
  std::vector<double> weights;
  for (const Recipe& recipe : all_recipes()) {
    const auto spellings = repertoire.spellings.find(recipe.op);
    if (spellings == repertoire.spellings.end() || !recipe.suits(operand.dtype)) continue;
    const bool has_untried = std::ranges::any_of(spellings->second, [&](const std::string& name) {
      return !steering.has_tried(features::spelled(recipe.op, name));
    });
    recipes.push_back(&recipe);
    weights.push_back(size == Size::tall ? tall_weight(draft.program, x, recipe)
                                         : recipe.weight * emphasis(repertoire, operand, recipe) *
                                               (has_untried ? 2 : 1) *
                                               steering.appeal(features::pair(operand, recipe.op)));
  }
  require(!recipes.empty());
  const Recipe& recipe = *recipes[weighted(weights, draft.random)];
  recipe.apply(draft, recipe.op, x);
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

std::optional<Program> draw_single_op(const Repertoire& repertoire, const Speller& speller,
                                      const Recipe& recipe, DType dtype, Random& random) {
  Repertoire plain = repertoire;
  plain.contexts.clear();
  const Steering none;
  const auto& mode = *std::ranges::max_element(repertoire.modes, {}, &Repertoire::Mode::weight);
  std::optional<Program> best;
  for (int attempt = 0; attempt < 3 * kAttemptsPerOp && (!best || best->op_count() > 1);
       ++attempt) {
    Draft draft(plain, speller, none, random, Size::small);
    try {
      const size_t x = draft.start(dtype);
      require(element_count(draft[x].shape) >= kLeastSingleOperand);
      recipe.apply(draft, recipe.op, x);
    } catch (const Misfit&) {
      continue;
    }
    Program& program = draft.program;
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

Program draw_program(const Repertoire& repertoire, const Speller& speller, const Steering& steering,
                     Random& random) {
  std::vector<double> weights;
  weights.reserve(repertoire.modes.size());
  for (const auto& mode : repertoire.modes) weights.push_back(mode.weight);
  const Repertoire::Mode& mode = repertoire.modes[weighted(weights, random)];
  const auto size =
      static_cast<Size>(repertoire.family == Family::values
                            ? weighted({12, 3, mode.fuses ? repertoire.tall_weight : 1}, random)
                            : 0);
  for (int drafts = 0; drafts < kMaxDrafts; ++drafts) {
    Draft draft(repertoire, speller, steering, random, size);
    int64_t wanted =
        size == Size::tall ? draft.between(2, 4) : draft.between(1, repertoire.most_ops);
    for (int64_t attempts = kAttemptsPerOp * wanted; wanted > 0 && attempts > 0; --attempts) {
      const size_t before = draft.program.steps.size();
      try {
        if (before == 0) draft.start();
        add_op(draft, repertoire, steering, size);
        --wanted;
      } catch (const Misfit&) {
        draft.truncate(before);
      }
    }
    if (draft.program.steps.empty()) continue;
    choose_outputs(draft.program, random);
    draft.program.mode = mode.name;
    draft.program.stepwise = !mode.fuses;
    return std::move(draft.program);
  }
  throw Unsupported("the target has a spelling for none of the graphs that were drawn");
}

}  // namespace kerncheck
