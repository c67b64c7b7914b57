#include "generators/graphs/programs.hpp"

#include <gmock/gmock.h>

#include <set>

#include "core/graphs/lowering.hpp"
#include "core/results/codec.hpp"
#include "generators/graphs/recipes.hpp"

namespace kerncheck {
namespace {

using testing::IsEmpty;

const std::vector<std::string> kSpellings{"one", "two", "three"};
const SpellingLookup kSpeller = [](const Program&, size_t) { return kSpellings; };

GraphCapabilities everything() {
  GraphCapabilities all{.contexts = {"scan"}, .modes = {{"jit", 1, true}}, .has_strides = true};
  for (const OpDef& op : all_ops()) all.spellings[std::string(op.name)] = kSpellings;
  for (const DTypeInfo& type : all_dtypes()) all.dtypes.push_back(type.dtype);
  return all;
}

std::vector<Program> programs(int count, Steering& steering, bool learns = true) {
  const GraphCapabilities all = everything();
  Random random(1);
  std::vector<Program> result;
  while (std::ssize(result) < count) {
    result.push_back(draw_program(all, kSpeller, steering, random));
    if (learns) steering.note(result.back());
  }
  return result;
}

TEST(Programs, AreValidAndSurviveSaving) {
  Steering steering;
  Random random(2);
  for (const Program& program : programs(300, steering)) {
    if (std::ranges::any_of(program.steps,
                            [](const Step& s) { return element_count(s.shape) > 2000; }))
      continue;
    Case test = draw_case(program, everything(), random);
    redraw_inputs(test, everything(), random);
    ASSERT_EQ(unpack<Case>(pack(test)), test);
    EXPECT_EQ(domain_of(program, everything()).refuse_values(test), std::nullopt);
    for (const size_t result : program.results()) {
      const Graph graph = lower(program, result, false);
      EXPECT_EQ(bind_inputs(graph, test).shapes.back(), program.steps[result].shape);
    }
  }
}

TEST(Programs, ReachEveryKindOfGraph) {
  std::set<std::string> missing{"several outputs", "a join", "a branch", "an empty axis",
                                "2^15 + 1",        "scan",   "block",    "arange"};
  for (const OpRecipe& recipe : all_recipes()) missing.emplace(recipe.op);
  for (const DTypeInfo& type : all_dtypes()) missing.emplace(type.name);
  for (size_t rank = 0; rank <= kMaxRank; ++rank) missing.insert(std::to_string(rank));
  Steering steering;
  for (const Program& program : programs(600, steering)) {
    if (program.results().size() > 1) missing.erase("several outputs");
    std::map<size_t, int> readers;
    for (const Step& step : program.steps) {
      for (const std::string& seen :
           {step.op, step.context, std::string(info(step.dtype).name), std::to_string(step.rank())})
        missing.erase(seen);
      if (step.options.contains("block")) missing.erase("block");
      if (std::ranges::count(step.shape, 0) > 0) missing.erase("an empty axis");
      if (std::ranges::count(step.shape, 32769) > 0) missing.erase("2^15 + 1");
      std::set computed(step.inputs.begin(), step.inputs.end());
      std::erase_if(computed, [&](size_t input) { return program.steps[input].is_leaf(); });
      if (computed.size() > 1) missing.erase("a join");
      for (const size_t input : computed) {
        if (++readers[input] > 1) missing.erase("a branch");
      }
    }
  }
  EXPECT_THAT(missing, IsEmpty());
}

TEST(Steering, FavoursWhatIsUntried) {
  const auto pairs = [](bool learns) {
    Steering steering;
    std::set<std::string> seen;
    for (const Program& program : programs(600, steering, learns)) {
      for (const Step& step : program.steps) {
        for (const size_t input : step.inputs)
          seen.insert(features::pair(program.steps[input], step.op));
      }
    }
    return static_cast<double>(seen.size());
  };
  EXPECT_GT(pairs(true), 1.1 * pairs(false));
}

TEST(Steering, MakesAFindingRareAndLeavesTheRest) {
  const auto uses = [](Steering steering) {
    std::map<std::string, int> counts;
    for (const Program& program : programs(300, steering, false)) {
      for (const Step& step : program.steps) ++counts[step.op];
    }
    return counts;
  };
  Steering wary;
  for (int times = 0; times < 3; ++times) {
    for (const std::string& spelling : kSpellings) wary.avoid(features::spelled("cast", spelling));
  }
  auto before = uses({});
  auto after = uses(wary);
  EXPECT_LT(after["cast"], before["cast"] / 5);
  EXPECT_GT(after["slice"], before["slice"] / 2);
}

}  // namespace
}  // namespace kerncheck
