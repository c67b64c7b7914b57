#include "fuzz/graphs/graph_search.hpp"

#include <algorithm>

#include "core/graphs/lowering.hpp"
#include "core/util/error.hpp"
#include "fuzz/graphs/graph_shrinker.hpp"
#include "generators/graphs/programs.hpp"

namespace kerncheck {
namespace {

using Family = GraphCapabilities::Family;

// What judging one more input may cost, in elements. f64 needs MPFR.
constexpr double kWorkPerInput = 4000;
constexpr double kMpfrFactor = 20;
// A tag's loss may have no effect in one graph, and have one in the next.
constexpr int kMaxUnconfirmed = 3;
constexpr int64_t kCasesPerOpenOne = 25;
constexpr size_t kMaxReasons = 200;

int64_t inputs_for(const Program& program, const GraphCapabilities& capabilities) {
  if (capabilities.inputs_per_graph == 1) return 1;
  double work = 1;
  for (size_t step = 0; step < program.steps.size(); ++step) {
    if (program.steps[step].is_leaf()) continue;
    work +=
        bind_step(program, step).work * (program.steps[step].dtype == DType::f64 ? kMpfrFactor : 1);
  }
  const auto most = static_cast<double>(capabilities.inputs_per_graph);
  return static_cast<int64_t>(std::clamp(most * kWorkPerInput / work, 1.0, most));
}

void count(std::map<std::string, int64_t>& reasons, const std::string& reason) {
  ++reasons[reasons.size() < kMaxReasons || reasons.contains(reason) ? reason : "other reasons"];
}

}  // namespace

GraphSearch::GraphSearch(GraphRunner& runner, const SearchPlan& plan,
                         const SearchListener& listener)
    : Search(runner, plan, listener),
      runner_(runner),
      capabilities_(runner.capabilities()),
      random_(plan.seed),
      coverage_(*result().graphs) {
  if (!capabilities_.tags.empty())
    pass_.emplace(capabilities_, runner.spellings_for(), plan.shard, coverage_);
}

Search::CaseResult GraphSearch::run_case(const Case& test) {
  if (is_over()) end();
  return try_graph(test, 1) ? CaseResult::passed : CaseResult::failed;
}

void GraphSearch::explore() {
  if (plan().is_suite()) return run_graph_suite(*this);
  while (pass_ && !is_over()) {
    std::optional<Case> test = pass_->next();
    if (!test) break;
    steering_.note(test->program);
    const auto unjudged = [&] {
      return coverage_.refused_cases() + coverage_.inconclusive_cases();
    };
    const int64_t before = unjudged();
    try_in_its_modes(std::move(*test), 1, nullptr);
    if (unjudged() > before) pass_->miss();
  }
  while (!is_over()) try_random_graph();
}

void GraphSearch::reseed(uint64_t seed) {
  random_ = Random(seed);
  steering_ = {};
}

void GraphSearch::try_random_graph(SuiteCell* cell, int64_t most_inputs) {
  Program program = draw_program(capabilities_, runner_.spellings_for(), steering_, random_);
  steering_.note(program);
  const int64_t inputs = std::min(inputs_for(program, capabilities_), most_inputs);
  try_in_its_modes(draw_case(std::move(program), capabilities_, random_), inputs, cell);
}

void GraphSearch::try_in_its_modes(Case test, int64_t inputs, SuiteCell* cell) {
  if (capabilities_.family != Family::qdq) try_graph(test, inputs, cell);
  for (size_t i = 0; capabilities_.family == Family::qdq && i < capabilities_.modes.size(); ++i) {
    test.program.mode = capabilities_.modes[i].name;
    try_graph(test, inputs, cell);
  }
}

bool GraphSearch::try_graph(Case test, int64_t inputs, SuiteCell* cell) {
  int64_t right = 0;
  std::vector<std::pair<Case, std::string>> wide;  // Each with its doubt.
  for (int64_t input = 0; input < inputs && !is_over(); ++input) {
    if (input > 0) redraw_inputs(test, capabilities_, random_);
    coverage_.graphs += input == 0 ? 1 : 0;
    const GraphCaseResult checked = in_time([&] { return runner_.check(test, &coverage_); });
    count_case();
    ++result().coverage.cases;
    result().coverage.failed += checked.faults.empty() ? 0 : 1;
    right += checked.faults.empty() && checked.refusal.empty() && checked.doubt.empty() ? 1 : 0;
    if (cell) runner_.grade(test, checked, *cell);
    if (!checked.refusal.empty()) count(coverage_.refused, checked.refusal);
    if (checked.is_wide && !test.program.stepwise) {
      wide.emplace_back(test, checked.doubt);
    } else if (!checked.doubt.empty()) {
      count(coverage_.inconclusive, checked.doubt);
    }
    investigate(test, checked);
    const bool is_stuck = checked.outputs.empty();
    if (is_stuck || (!checked.faults.empty() && !test.program.stepwise)) break;
  }
  // Running step by step takes a compile for each step. A graph that mostly had narrow intervals
  // is not worth that, so long as few cases stay open.
  const bool is_worthwhile =
      3 * std::ssize(wide) > inputs ||
      kCasesPerOpenOne * coverage_.inconclusive_cases() > result().coverage.cases;
  for (auto& [apart, doubt] : wide) {
    if (is_worthwhile && !interrupted()) {
      apart.program.stepwise = true;
      const GraphCaseResult checked = runner_.check(apart, &coverage_);
      ++coverage_.stepwise;
      if (checked.refusal.empty() && checked.doubt.empty()) doubt.clear();
      if (cell && !checked.faults.empty()) runner_.grade(apart, checked, *cell);
      right -= checked.faults.empty() ? 0 : 1;
      investigate(apart, checked);
    }
    if (!doubt.empty()) count(coverage_.inconclusive, doubt);
  }
  return right == inputs;
}

void GraphSearch::investigate(const Case& test, const GraphCaseResult& checked) {
  for (const GraphDefect& fault : checked.faults) {
    const std::string signature = fault.defect.signature();
    if (has_failed_fast()) return;
    if (has_seen(signature) || unconfirmed_[signature].count >= kMaxUnconfirmed) {
      steer_around(test.program, fault);
      continue;
    }
    GraphShrinker shrinker(runner_, test, fault);
    shrinker.remove_steps();
    steer_around(shrinker.best().program, shrinker.fault());
    mark_untrue(shrinker.best().program, shrinker.fault());
    shrinker.generalise();
    try {
      // A graph's signature names its ops, so each stage of shrinking may change it.
      if (!has_seen(shrinker.fault().defect.signature())) {
        Finding finding = shrinker.finish();
        if (!has_seen(finding.defect.signature())) keep(std::move(finding));
      }
      mark_seen(signature);
    } catch (const Unsupported& reason) {
      unconfirmed_[signature] = {unconfirmed_[signature].count + 1, reason.what()};
    }
  }
}

// Where tags are judged by values, only shrinking tells which movement is at fault.
void GraphSearch::mark_untrue(const Program& program, const GraphDefect& fault) {
  if (capabilities_.family != Family::qdq || fault.evidence.tag.empty()) return;
  for (const Step& step : program.steps) {
    if (coverage_.table.contains(step.op))
      coverage_.table[step.op][fault.evidence.tag].untrue.insert(step.op);
  }
}

void GraphSearch::steer_around(const Program& program, const GraphDefect& fault) {
  // An untrue tag hides nothing, and the same op may make others untrue.
  if (capabilities_.family == Family::tags && fault.defect.kind == kinds::kTagUntrue) return;
  const Step& last = program.steps[fault.evidence.step];
  if (!last.context.empty() && fault.defect.culprit.starts_with(last.context))
    return steering_.avoid(features::under(
        program.stepwise && fault.evidence.tag.empty() ? last.op : "", last.context));
  bool has_pairs = false;
  for (size_t i = 0; !program.stepwise && i < program.steps.size(); ++i) {
    for (const size_t input : program.steps[i].inputs) {
      if (program.steps[input].is_leaf()) continue;
      steering_.avoid(features::pair(program.steps[input], program.steps[i].op));
      has_pairs = true;
    }
  }
  if (!has_pairs) steering_.avoid(features::spelled(last.op, last.spelling));
}

void GraphSearch::before_end() {
  for (const auto& [signature, attempts] : unconfirmed_) {
    if (attempts.count > 0 && !has_seen(signature)) add_doubt(attempts.reason);
  }
  if (plan().engine == &kRapidCheckEngine)
    result().add_note("--engine is for kernels; graphs have a search of their own");
}

}  // namespace kerncheck
