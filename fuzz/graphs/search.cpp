#include "fuzz/graphs/search.hpp"

#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "fuzz/graphs/inquiry.hpp"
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
void run_single_op(Inquiry& inquiry, GraphExaminer& examiner, const Plan& plan,
                   const Recipe& recipe, DType dtype) {
  const Repertoire& repertoire = examiner.repertoire();
  const std::string row = fmt::format("{}/{}/", recipe.op, info(dtype).name);
  std::optional<std::optional<Case>> drawn;
  for (const bool shifted : {false, true}) {
    if (shifted && !repertoire.has_strides) continue;
    for (const char* regime : kSuiteRegimes) {
      const std::string name = row + (shifted ? "padded/shifted/" : "dense/aligned/") + regime;
      if (!plan.wants(name) || inquiry.is_over()) continue;
      if (!drawn) {
        Random random(stable_hash(row));
        auto program = draw_single_op(repertoire, examiner.speller(), recipe, dtype, random);
        drawn.emplace();
        if (program) *drawn = draw_case(std::move(*program), repertoire, random);
      }
      Cell& cell = inquiry.cell(name);
      if (!*drawn) {
        cell.skipped = "the framework has no way to write this op for this dtype";
      } else if (!info(dtype).format && (regime == std::string_view("non-finite") ||
                                         regime == std::string_view("subnormal"))) {
        cell.skipped = "integers have no such values";
      } else {
        Random random(stable_hash(name));
        Case test = **drawn;
        redraw_inputs(test, repertoire, find_regime(regime), shifted, random);
        inquiry.try_graph(std::move(test), 1, &cell);
      }
    }
  }
}

// Each op alone on each dtype, for a target whose values are judged; then fixed random graphs.
void run_graph_suite(Inquiry& inquiry, GraphExaminer& examiner, const Plan& plan) {
  const Repertoire& repertoire = examiner.repertoire();
  int64_t number = 0;
  for (const Recipe& recipe : all_recipes()) {
    if (repertoire.family != Repertoire::Family::values) break;
    for (const DType dtype : repertoire.dtypes) {
      if (recipe.suits(dtype) && plan.shard.takes(number++))
        run_single_op(inquiry, examiner, plan, recipe, dtype);
    }
  }
  for (int chunk = 1; chunk <= kRandomNames; ++chunk) {
    const std::string name = fmt::format("graphs-{}/any/any/any/mixed", chunk);
    if (!plan.shard.takes(number++) || !plan.wants(name) || inquiry.is_over()) continue;
    inquiry.reseed(stable_hash(name));
    for (Cell& cell = inquiry.cell(name); cell.cases < kCasesPerRandomName && !inquiry.is_over();)
      inquiry.try_random_graph(&cell,
                               std::min(kInputsPerRandomGraph, kCasesPerRandomName - cell.cases));
  }
}

}  // namespace

TargetResult search_graphs(GraphExaminer& examiner, const Plan& plan, const Listener& listener) {
  const SignalGuard guard;
  Inquiry inquiry(examiner, plan, listener);
  try {
    for (const Finding& finding : plan.earlier) inquiry.run_earlier(finding);
    if (plan.engine == Engine::suite) run_graph_suite(inquiry, examiner, plan);
    while (plan.engine != Engine::suite && !inquiry.is_over()) inquiry.try_random_graph();
  } catch (const Unsupported& reason) {
    inquiry.add_doubt(reason.what());
  }
  return inquiry.conclude();
}

}  // namespace kerncheck
