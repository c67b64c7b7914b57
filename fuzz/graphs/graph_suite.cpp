// The conformance suite of a graph target.

#include <array>

#include "core/util/text.hpp"
#include "fuzz/graphs/graph_search.hpp"
#include "generators/graphs/programs.hpp"
#include "generators/regimes.hpp"

namespace kerncheck {
namespace {

constexpr std::array kSuiteRegimes{"normal", "ties",      "large",      "huge",
                                   "small",  "subnormal", "non-finite", "extremes"};
constexpr int kRandomNames = 4;
constexpr int64_t kCasesPerRandomName = 500;
constexpr int64_t kInputsPerRandomGraph = 20;

// One graph serves all the names of an op and a dtype, since it costs a compile.
void run_single_op(GraphSearch& search, const OpRecipe& recipe, DType dtype) {
  GraphRunner& runner = search.runner();
  const GraphCapabilities& capabilities = runner.capabilities();
  const std::string row = fmt::format("{}/{}/", recipe.op, info(dtype).name);
  std::optional<std::optional<Case>> drawn;
  for (const bool shifted : {false, true}) {
    if (shifted && !capabilities.has_strides) continue;
    for (const char* regime : kSuiteRegimes) {
      const std::string name = row + (shifted ? "padded/shifted/" : "dense/aligned/") + regime;
      if (!search.plan().wants(name) || search.is_over()) continue;
      if (!drawn) {
        Random random(stable_hash(row));
        auto program = draw_single_op(capabilities, runner.spellings_for(), recipe, dtype, random);
        drawn.emplace();
        if (program) *drawn = draw_case(std::move(*program), capabilities, random);
      }
      SuiteCell& cell = search.cell(name);
      if (!*drawn) {
        cell.skipped = "the framework has no way to write this op for this dtype";
      } else if (!info(dtype).format && (regime == std::string_view("non-finite") ||
                                         regime == std::string_view("subnormal"))) {
        cell.skipped = "integers have no such values";
      } else {
        Random random(stable_hash(name));
        Case test = **drawn;
        redraw_inputs(test, capabilities, find_regime(regime), shifted, random);
        search.try_graph(std::move(test), 1, &cell);
      }
    }
  }
}

}  // namespace

void run_graph_suite(GraphSearch& search) {
  const SearchPlan& plan = search.plan();
  const GraphCapabilities& capabilities = search.runner().capabilities();
  int64_t number = 0;
  for (const OpRecipe& recipe : all_recipes()) {
    if (capabilities.family != GraphCapabilities::Family::values || capabilities.modes[0].backward)
      break;
    for (const DType dtype : capabilities.dtypes) {
      if (recipe.suits(dtype) && plan.shard.takes(number++)) run_single_op(search, recipe, dtype);
    }
  }
  for (int chunk = 1; chunk <= kRandomNames; ++chunk) {
    const std::string name = fmt::format("graphs-{}/any/any/any/mixed", chunk);
    if (!plan.shard.takes(number++) || !plan.wants(name) || search.is_over()) continue;
    search.reseed(stable_hash(name));
    for (SuiteCell& cell = search.cell(name);
         cell.cases < kCasesPerRandomName && !search.is_over();)
      search.try_random_graph(&cell,
                              std::min(kInputsPerRandomGraph, kCasesPerRandomName - cell.cases));
  }
}

}  // namespace kerncheck
