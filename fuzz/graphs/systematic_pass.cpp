#include "fuzz/graphs/systematic_pass.hpp"

#include <algorithm>
#include <bit>

#include "core/ops/op_def.hpp"
#include "core/util/text.hpp"
#include "generators/graphs/programs.hpp"
#include "oracle/tags/provenance.hpp"

namespace kerncheck {
namespace {

// A recipe knows which options are valid, so a series draws from it until this many graphs in a
// row have had nothing new. It goes on for longer while some spelling has not fitted any.
constexpr int64_t kIdleGraphs = 80;
constexpr int64_t kIdleGraphsForASpelling = 500;
constexpr int64_t kMostIdleDraws = 20'000;
constexpr int64_t kMostSeriesElements = 96;
constexpr int kCasesPerGraph = 12;

const OpRecipe& recipe_of(std::string_view op) {
  return *std::ranges::find(all_recipes(), op, &OpRecipe::op);
}

// Words are told apart, and numbers by their signs.
std::string kind_of_option(const Option& option) {
  if (const auto* word = std::get_if<std::string>(&option)) return *word;
  const auto* number = std::get_if<int64_t>(&option);
  return !number ? "" : *number < 0 ? "-" : *number == 0 ? "0" : "+";
}

// What may decide how the last step of a program treats the tags on step `x`.
std::vector<std::string> traits_of(const Program& program, size_t x) {
  const Step& step = program.steps.back();
  std::vector<std::string> traits;
  std::string words;
  for (const auto& [name, option] : step.options) {
    if (std::holds_alternative<std::string>(option)) words += kind_of_option(option);
    if (name != "axis" && name != "start" && name != "stop")
      traits.push_back(name + kind_of_option(option));
  }
  const OpDef& op = find_op(step.op);
  std::set<std::string> others;
  for (size_t which = 0; which < step.inputs.size(); ++which) {
    const size_t input = step.inputs[which];
    if (input != x && op.role(which) == Role::values && !(op.selects && which == 0))
      others.insert(program.steps[input].name.substr(0, 1));
  }
  const bool is_first = std::ranges::count(step.inputs, x) < std::ssize(step.inputs) &&
                        step.inputs[op.selects ? 1 : 0] == x;
  if (others.size() < 2)
    traits.push_back(fmt::format("{} beside {} {}", words, join(others), is_first));
  // The grain of a scale, and whether it has a zero point.
  const Step& source = program.steps[x];
  if (!source.is_leaf() && find_op(source.op).role(1) == Role::scale) {
    traits.push_back(fmt::format("from {} {} {}", source.options.contains("axis"),
                                 source.options.contains("block"), source.inputs.size()));
  }
  return traits;
}

}  // namespace

SystematicPass::SystematicPass(const GraphCapabilities& capabilities, SpellingLookup spellings_for,
                               const Shard& shard, GraphCoverage& coverage)
    : capabilities_(capabilities),
      without_contexts_(capabilities),
      spellings_for_(std::move(spellings_for)),
      coverage_(coverage) {
  without_contexts_.contexts.clear();
  std::vector<std::string> sources = capabilities.sources;
  if (capabilities.family == GraphCapabilities::Family::tags)
    sources.insert(sources.begin(), {"weight", "input"});
  int64_t number = 0;
  const auto plan = [&](const std::string& row, const OpRecipe& recipe, const std::string& source,
                        const std::string& context) {
    for (const TagDef& tag : capabilities.tags)
      coverage.table[row][tag.name].untried.insert(number);
    if (shard.takes(number)) {
      turns_.push_back({number, row, &recipe, source, context, Random(stable_hash(row + source))});
    }
    ++number;
  };
  for (const std::string& source : sources) {
    for (const OpRecipe& recipe : all_recipes()) {
      if (const std::string op(recipe.op); coverage.table.contains(op))
        plan(op, recipe, source, "");
    }
    for (const std::string& context : capabilities.contexts)
      plan("under " + context, recipe_of("reshape"), source, context);
  }
}

// A graph that ends in the series' op, in no spelling yet, and the step that is its source.
std::optional<std::pair<Program, size_t>> SystematicPass::draw(Series& series) const {
  const SpellingLookup any = [](const Program&, size_t) { return std::vector<std::string>{""}; };
  const Steering none;
  ProgramBuilder builder(without_contexts_, any, none, series.random, ProgramBuilder::Size::small);
  const bool is_leaf = series.source == "weight" || series.source == "input";
  std::vector<Step>& steps = builder.program.steps;
  try {
    const bool takes_floats = is_leaf || recipe_of(series.source).suits(DType::f32);
    size_t x = builder.start(takes_floats ? DType::f32 : builder.dtype());
    require(element_count(steps[x].shape) > 1 &&
            element_count(steps[x].shape) <= kMostSeriesElements);
    steps[x].leaf = series.source == "weight" ? Step::Leaf::weight : Step::Leaf::input;
    steps[x].name = steps[x].name_at(x);
    if (!is_leaf) {
      const OpRecipe& source = recipe_of(series.source);
      require(source.suits(steps[x].dtype));
      source.apply(builder, source.op, x);
      x = steps.size() - 1;
    }
    builder.values = {x};
    series.recipe->apply(builder, series.recipe->op, x);
    require(std::ranges::all_of(steps, [](const Step& it) { return element_count(it.shape) > 0; }));
    steps.back().returned = true;
    steps.back().context = series.context;
    return std::pair(std::move(builder.program), x);
  } catch (const UnsuitableOp&) {
    return std::nullopt;
  }
}

// Draws until the series has a graph with something new. Returns false if it has no more.
bool SystematicPass::refill(Series& series) const {
  const size_t known = capabilities_.spellings.find(series.recipe->op)->second.size();
  int64_t idle = 0;
  for (int64_t draws = 0; series.waiting.empty(); ++draws) {
    // A context does the same to every spelling.
    if (!series.context.empty() && !series.covered.empty()) return false;
    if (draws == kMostIdleDraws ||
        idle >= (series.spellings.size() < known ? kIdleGraphsForASpelling : kIdleGraphs))
      return false;
    auto drawn = draw(series);
    if (!drawn) continue;
    ++idle;
    auto& [program, x] = *drawn;
    const size_t last = program.steps.size() - 1;
    const std::vector<std::string> traits = traits_of(program, x);
    const auto spell_the_rest = [&, &steps = program.steps, &whole = program] {
      return std::ranges::all_of(whole.behind(last), [&](size_t step) {
        if (step == last || steps[step].is_leaf() || !steps[step].spelling.empty()) return true;
        const std::vector<std::string> ways = spellings_for_(whole, step);
        if (!ways.empty()) steps[step].spelling = ways[series.random.below(std::ssize(ways))];
        return !ways.empty();
      });
    };
    for (const std::string& spelling : spellings_for_(program, last)) {
      const auto is_new = [&](const std::string& trait) {
        return !series.covered.contains({spelling, trait});
      };
      if (std::ranges::none_of(traits, is_new) || !spell_the_rest()) continue;
      for (const std::string& trait : traits) series.covered.insert({spelling, trait});
      series.spellings.insert(spelling);
      program.steps[last].spelling = spelling;
      series.waiting.push_back(program);
      if (!series.context.empty()) break;
    }
  }
  return true;
}

// A tag is untrue of a result only if that holds elements from elsewhere, as where an index is out
// of bounds and picks the fill. So this is the case that takes elements from the most operands.
Case SystematicPass::hardest_case(const Program& program, Random& random) const {
  std::optional<Case> hardest;
  int most = -1;
  for (int attempt = 0; attempt < kCasesPerGraph; ++attempt) {
    Case test = draw_case(program, capabilities_, random);
    const Provenance from(test);
    const size_t last = program.steps.size() - 1;
    if (const int used = std::popcount(from.used(last)); used > most) {
      most = used;
      hardest = std::move(test);
    }
    const std::set carriers(from.carriers(last).begin(), from.carriers(last).end());
    if (most == std::ssize(carriers)) break;
  }
  return std::move(*hardest);
}

std::optional<Case> SystematicPass::next() {
  for (; !turns_.empty(); turns_.pop_front()) {
    Series& series = turns_.front();
    if (!refill(series)) {
      if (series.has_gap) continue;
      for (auto& [tag, cell] : coverage_.table[series.row]) cell.untried.erase(series.number);
      continue;
    }
    Program program = std::move(series.waiting.front());
    series.waiting.pop_front();
    program.prune();
    const GraphCapabilities::Mode& plainest = capabilities_.modes[0];
    program.mode = plainest.name;
    program.stepwise = !plainest.fuses;
    Case test = hardest_case(program, series.random);
    turns_.push_back(std::move(series));
    turns_.pop_front();
    return test;
  }
  return std::nullopt;
}

}  // namespace kerncheck
