#include "fuzz/graphs/search.hpp"

#include <algorithm>
#include <chrono>

#include "core/error.hpp"
#include "core/lowering.hpp"
#include "core/text.hpp"
#include "fuzz/collect.hpp"
#include "fuzz/graphs/shrinker.hpp"
#include "generators/graphs/programs.hpp"

namespace kerncheck {
namespace {

using Clock = std::chrono::steady_clock;
using Family = Repertoire::Family;

// What judging one more input may cost, in elements. f64 needs MPFR.
constexpr double kWorkPerInput = 4000;
constexpr double kMpfrFactor = 20;
// A tag's loss may have no effect in one graph, and have one in the next.
constexpr int kMaxUnconfirmed = 3;
constexpr int64_t kCasesPerOpenOne = 25;
constexpr size_t kMaxReasons = 200;

int64_t inputs_for(const Program& program, const Repertoire& repertoire) {
  if (repertoire.inputs_per_graph == 1) return 1;
  double work = 1;
  for (size_t step = 0; step < program.steps.size(); ++step) {
    if (program.steps[step].is_leaf()) continue;
    work +=
        bind_step(program, step).work * (program.steps[step].dtype == DType::f64 ? kMpfrFactor : 1);
  }
  const auto most = static_cast<double>(repertoire.inputs_per_graph);
  return static_cast<int64_t>(std::clamp(most * kWorkPerInput / work, 1.0, most));
}

void count(std::map<std::string, int64_t>& reasons, const std::string& reason) {
  ++reasons[reasons.size() < kMaxReasons || reasons.contains(reason) ? reason : "other reasons"];
}

class GraphSearch {
 public:
  GraphSearch(GraphExaminer& examiner, const Plan& plan, const Listener& listener)
      : examiner_(examiner),
        repertoire_(examiner.repertoire()),
        plan_(plan),
        listener_(listener),
        random_(plan.seed),
        result_(examiner.blank_result()),
        coverage_(*result_.graphs) {}

  TargetResult run() {
    try {
      for (const Case& test : plan_.saved_cases) try_graph(test, 1);
      while (!is_over()) {
        Program program = draw_program(repertoire_, examiner_.speller(), steering_, random_);
        steering_.note(program);
        const int64_t inputs = inputs_for(program, repertoire_);
        Case test = draw_case(std::move(program), repertoire_, random_);
        if (repertoire_.family != Family::qdq) try_graph(test, inputs);
        for (size_t i = 0; repertoire_.family == Family::qdq && i < repertoire_.modes.size(); ++i) {
          test.program.mode = repertoire_.modes[i].name;
          try_graph(test, inputs);
        }
      }
    } catch (const Unsupported& reason) {
      add_doubt(result_, reason.what());
    }
    conclude();
    return std::move(result_);
  }

 private:
  bool is_over() {
    result_.seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    if (result_.seconds - shown_ > 0.1) {
      shown_ = result_.seconds;
      listener_.on_progress(result_);
    }
    return interrupted() || (plan_.runs && result_.coverage.cases >= *plan_.runs) ||
           (plan_.seconds && result_.seconds >= *plan_.seconds) ||
           (plan_.fail_fast && !result_.findings.empty());
  }

  void try_graph(Case test, int64_t inputs) {
    std::vector<std::pair<Case, std::string>> wide;  // Each with its doubt.
    for (int64_t input = 0; input < inputs && !is_over(); ++input) {
      if (input > 0) redraw_inputs(test, repertoire_, random_);
      coverage_.graphs += input == 0 ? 1 : 0;
      const Examination examination = examiner_.examine(test, &coverage_);
      ++result_.coverage.cases;
      if (!examination.refusal.empty()) count(coverage_.refused, examination.refusal);
      if (examination.is_wide && !test.program.stepwise) {
        wide.emplace_back(test, examination.doubt);
      } else if (!examination.doubt.empty()) {
        count(coverage_.inconclusive, examination.doubt);
      }
      investigate(test, examination);
      const bool is_stuck = examination.outputs.empty();
      if (is_stuck || (!examination.faults.empty() && !test.program.stepwise)) break;
    }
    // Running step by step takes a compile for each step. A graph that mostly had narrow intervals
    // is not worth that, so long as few cases stay open.
    const bool is_worthwhile =
        3 * std::ssize(wide) > inputs ||
        kCasesPerOpenOne * coverage_.inconclusive_cases() > result_.coverage.cases;
    for (auto& [apart, doubt] : wide) {
      if (is_worthwhile && !interrupted()) {
        apart.program.stepwise = true;
        const Examination examination = examiner_.examine(apart, &coverage_);
        ++coverage_.stepwise;
        if (examination.refusal.empty() && examination.doubt.empty()) doubt.clear();
        investigate(apart, examination);
      }
      if (!doubt.empty()) count(coverage_.inconclusive, doubt);
    }
  }

  void investigate(const Case& test, const Examination& examination) {
    for (const Fault& fault : examination.faults) {
      const std::string signature = fault.defect.signature();
      if (plan_.fail_fast && !result_.findings.empty()) return;
      if (known_.contains(signature) || unconfirmed_[signature].first >= kMaxUnconfirmed) {
        steer_around(test.program, fault);
        continue;
      }
      GraphShrinker shrinker(examiner_, test, fault);
      shrinker.remove_steps();
      steer_around(shrinker.test().program, shrinker.fault());
      mark_untrue(shrinker.test().program, shrinker.fault());
      shrinker.generalise();
      try {
        if (!known_.contains(shrinker.fault().defect.signature())) keep(shrinker.finish());
        known_.insert(signature);
      } catch (const Unsupported& reason) {
        unconfirmed_[signature] = {unconfirmed_[signature].first + 1, reason.what()};
      }
    }
  }

  void keep(Finding finding) {
    if (known_.insert(finding.defect.signature()).second)
      listener_.on_finding(result_.findings.emplace_back(std::move(finding)));
  }

  // Where tags are judged by values, only shrinking tells which movement is at fault.
  void mark_untrue(const Program& program, const Fault& fault) {
    if (repertoire_.family != Family::qdq || fault.evidence.tag.empty()) return;
    for (const Step& step : program.steps) {
      if (coverage_.table.contains(step.op))
        coverage_.table[step.op][fault.evidence.tag].untrue.insert(step.op);
    }
  }

  void steer_around(const Program& program, const Fault& fault) {
    // An untrue tag hides nothing, and the same op may make others untrue.
    if (repertoire_.family == Family::tags && fault.defect.kind == kinds::kTagUntrue) return;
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

  void conclude() {
    is_over();
    for (const auto& [signature, attempts] : unconfirmed_) {
      if (attempts.first > 0 && !known_.contains(signature)) add_doubt(result_, attempts.second);
    }
    qualify(result_);
    if (result_.coverage.cases == 0) return;
    const int64_t unjudged = coverage_.refused_cases() + coverage_.inconclusive_cases();
    if (2 * unjudged > result_.coverage.cases || 2 * coverage_.refused_cases() > coverage_.graphs)
      add_doubt(result_, "most graphs were refused, or could not be judged");
    if (coverage_.spellings.empty() && result_.findings.empty())
      add_doubt(result_, "no op was held to anything");
    std::vector<std::string> untried;
    for (const auto& [op, checks] : coverage_.ops) {
      if (checks == 0) untried.push_back(op);
    }
    if (!untried.empty()) result_.notes.push_back("not checked in this time: " + join(untried));
  }

  GraphExaminer& examiner_;
  const Repertoire& repertoire_;
  const Plan& plan_;
  const Listener& listener_;
  Random random_;
  Steering steering_;
  TargetResult result_;
  GraphCoverage& coverage_;
  std::set<std::string> known_;
  std::map<std::string, std::pair<int, std::string>> unconfirmed_;  // How often, and why.
  Clock::time_point start_ = Clock::now();
  double shown_ = 0;
};

}  // namespace

TargetResult search_graphs(GraphExaminer& examiner, const Plan& plan, const Listener& listener) {
  const SignalGuard guard;
  return GraphSearch(examiner, plan, listener).run();
}

}  // namespace kerncheck
