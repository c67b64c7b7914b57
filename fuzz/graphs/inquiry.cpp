#include "fuzz/graphs/inquiry.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/lowering.hpp"
#include "fuzz/graphs/search.hpp"
#include "fuzz/graphs/shrinker.hpp"
#include "generators/graphs/programs.hpp"

namespace kerncheck {
namespace {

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

}  // namespace

Inquiry::Inquiry(GraphExaminer& examiner, const Plan& plan, const Listener& listener)
    : examiner_(examiner),
      repertoire_(examiner.repertoire()),
      plan_(plan),
      listener_(listener),
      random_(plan.seed),
      result_(examiner.blank_result()),
      coverage_(*result_.graphs) {}

void Inquiry::reseed(uint64_t seed) {
  random_ = Random(seed);
  steering_ = {};
}

void Inquiry::try_random_graph(Cell* cell, int64_t most) {
  Program program = draw_program(repertoire_, examiner_.speller(), steering_, random_);
  steering_.note(program);
  const int64_t inputs = std::min(inputs_for(program, repertoire_), most);
  Case test = draw_case(std::move(program), repertoire_, random_);
  if (repertoire_.family != Family::qdq) try_graph(test, inputs, cell);
  for (size_t i = 0; repertoire_.family == Family::qdq && i < repertoire_.modes.size(); ++i) {
    test.program.mode = repertoire_.modes[i].name;
    try_graph(test, inputs, cell);
  }
}

void Inquiry::run_earlier(const Finding& finding) {
  const std::string signature = finding.defect.signature();
  if (!plan_.takes_saved(signature)) return;
  const auto skip = [&](const std::exception& reason) {
    result_.add_note(fmt::format("the saved case of {} was skipped: {}", signature, reason.what()));
  };
  Case test;
  try {
    test = adopted(examiner_, finding.test);
  } catch (const Unsupported& reason) {
    return skip(reason);
  } catch (const InputError& reason) {
    return skip(reason);
  }
  ++free_cases_;
  result_.coverage.note_saved(signature, try_graph(test, 1));
}

bool Inquiry::is_over() {
  result_.seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  if (result_.seconds - shown_ > 0.1) {
    shown_ = result_.seconds;
    listener_.on_progress(result_);
  }
  return interrupted() || (plan_.runs && result_.coverage.cases - free_cases_ >= *plan_.runs) ||
         (plan_.seconds && result_.seconds >= *plan_.seconds) || has_failed_fast_;
}

bool Inquiry::try_graph(Case test, int64_t inputs, Cell* cell) {
  int64_t right = 0;
  std::vector<std::pair<Case, std::string>> wide;  // Each with its doubt.
  for (int64_t input = 0; input < inputs && !is_over(); ++input) {
    if (input > 0) redraw_inputs(test, repertoire_, random_);
    coverage_.graphs += input == 0 ? 1 : 0;
    const Examination examination = examiner_.examine(test, &coverage_);
    ++result_.coverage.cases;
    result_.coverage.failed += examination.faults.empty() ? 0 : 1;
    right += examination.faults.empty() && examination.refusal.empty() && examination.doubt.empty()
                 ? 1
                 : 0;
    if (cell) examiner_.grade(test, examination, *cell);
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
      if (cell && !examination.faults.empty()) examiner_.grade(apart, examination, *cell);
      right -= examination.faults.empty() ? 0 : 1;
      investigate(apart, examination);
    }
    if (!doubt.empty()) count(coverage_.inconclusive, doubt);
  }
  return right == inputs;
}

void Inquiry::investigate(const Case& test, const Examination& examination) {
  for (const Fault& fault : examination.faults) {
    const std::string signature = fault.defect.signature();
    if (has_failed_fast_) return;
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

void Inquiry::keep(Finding finding) {
  if (!known_.insert(finding.defect.signature()).second) return;
  has_failed_fast_ = plan_.fail_fast && !plan_.is_known(finding);
  listener_.on_finding(result_.findings.emplace_back(std::move(finding)));
}

// Where tags are judged by values, only shrinking tells which movement is at fault.
void Inquiry::mark_untrue(const Program& program, const Fault& fault) {
  if (repertoire_.family != Family::qdq || fault.evidence.tag.empty()) return;
  for (const Step& step : program.steps) {
    if (coverage_.table.contains(step.op))
      coverage_.table[step.op][fault.evidence.tag].untrue.insert(step.op);
  }
}

void Inquiry::steer_around(const Program& program, const Fault& fault) {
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

TargetResult Inquiry::conclude() {
  is_over();
  for (const auto& [signature, attempts] : unconfirmed_) {
    if (attempts.first > 0 && !known_.contains(signature)) result_.add_doubt(attempts.second);
  }
  result_.is_unfinished = interrupted();
  return std::move(result_);
}

}  // namespace kerncheck
