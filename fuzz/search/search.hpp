#pragma once

// How a search works
//
// A search runs cases until its budget ends, in this order: the cases of a suite file, the cases of
// earlier findings, the corpus, and then new cases. A case that shows a defect goes through four
// stages.
//
//  1. Signature. A defect's signature is its kind and place, such as "race:scan.cu:21". If the
//     search has met that signature before, the case is only counted.
//  2. Shrinking. The case is made smaller for as long as it shows the same defect.
//  3. Confirming. The small case is run again with more care: MPFR judges a wrong value, a hang
//     gets far more time, and a graph's standalone script is tried.
//  4. Merging. One mistake often shows as several symptoms, such as an overrun and the wrong value
//     that it causes. Findings with one cause become one (dedup.hpp).
//
// The class Search holds all that is the same for every target: the budget, interruption, saved
// cases, signatures, merging, and telling the listener. A subclass supplies new cases, and stages
// 2 and 3: KernelSearch for a function, and GraphSearch for a framework.
//
// Only two things depend on the clock: the moment at which a search stops, and the time limit by
// which real machine code is said to hang. Large cases, compiles and shrinking are all rationed by
// counting, so one seed runs the same cases on any machine.

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "core/util/deadline.hpp"
#include "core/util/error.hpp"
#include "fuzz/case_runner.hpp"
#include "fuzz/search/interrupt.hpp"
#include "fuzz/search/plan.hpp"

namespace kerncheck {

/// Callbacks through which a running search reports, so that findings are saved as they come.
struct SearchListener {
  /// Called several times a second, with the result so far.
  std::function<void(const TargetResult&)> on_progress = [](const TargetResult&) {};
  /// Called when a finding is confirmed, and again whenever it changes.
  std::function<void(const Finding&)> on_finding = [](const Finding&) {};
  /// Called when a finding is merged into another, or turns out not to hold.
  std::function<void(const Finding&)> on_withdrawn = [](const Finding&) {};
  /// Called for a defect that has just been seen, and is neither shrunk nor confirmed.
  std::function<void(const Finding&)> on_sighting = [](const Finding&) {};
  /// Called last, with the mistake in the user's input that ended the search, or with null. It
  /// need not return: ending the process here is the only way out of libFuzzer.
  std::function<void(const InputError*)> on_end = [](const InputError*) {};
};

/// A runner's blank result, with the name of the engine that the plan will use on it.
TargetResult starting_result(const CaseRunner& runner, const SearchPlan& plan);

/// The search loop that all targets share. See the top of this file.
class Search {
 public:
  Search(CaseRunner& runner, const SearchPlan& plan, const SearchListener& listener);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  virtual ~Search() = default;

  /// Searches in this process until the plan ends. Throws InputError for a mistake in the target
  /// that only some case brings out.
  TargetResult run();

  [[nodiscard]] const SearchPlan& plan() const { return plan_; }
  /// The record of the suite's cell of this name, which is made if it is new.
  SuiteCell& cell(const std::string& name) { return result_.coverage.suite[name]; }
  /// Whether the budget is spent, a signal has come, or a finding has ended a fail-fast search. It
  /// also reports progress when that is due.
  bool is_over();

 protected:
  enum class CaseResult : uint8_t { passed, failed, unjudged, refused };

  /// Runs one given case, and turns any new defect into a finding.
  virtual CaseResult run_case(const Case& test) = 0;
  /// Runs the entries of the plan's corpora.
  virtual void run_corpora() {}
  /// Makes and runs new cases, until it has no more or the search is over.
  virtual void explore() = 0;
  /// Adds to the result whatever can only be said at the end.
  virtual void before_end() {}

  /// Counts a case against the plan's `runs`, unless it comes from an earlier finding or a corpus.
  void count_case() { cases_ += is_free_ ? 0 : 1; }
  [[nodiscard]] int64_t counted_cases() const { return cases_; }

  /// Runs `judge`, and ends the search with a note if that is still at work well after the plan's
  /// time.
  template <class Judge>
  auto in_time(Judge&& judge) {
    try {
      const Deadline deadline(last_moment());
      return judge();
    } catch (const OutOfTime&) {
      result_.add_note(
          "the time ran out while a case was being judged, so that case does not count");
      end();
    }
  }

  /// Whether the case at hand is the saved one of a known finding, and so is shrunk already.
  [[nodiscard]] bool is_rerunning_known() const { return is_rerunning_known_; }
  /// Leaves the time that has passed out of the budget.
  void restart_budget() { excused_seconds_ = seconds(); }

  [[nodiscard]] bool has_seen(const std::string& signature) const;
  /// Later defects with this signature need no shrinking.
  void mark_seen(const std::string& signature) { signatures_.insert(signature); }
  /// Reports a defect before it is shrunk, so that an interrupt loses nothing.
  void report_sighting(const Finding& raw);
  /// Takes back a sighting that could not be confirmed.
  void withdraw(const std::string& signature);
  /// Adds a confirmed finding to the result, or merges it into one with the same cause.
  void keep(Finding finding);
  [[nodiscard]] bool has_failed_fast() const { return has_failed_fast_; }

  /// Records a reason why the run cannot be a pass. Only the first few reasons are kept.
  void add_doubt(const std::string& reason);
  /// Runs `step` with `reason` as a doubt, which stays only if the search is cut short meanwhile.
  template <class Step>
  auto doubting(const std::string& reason, Step&& step) {
    result_.add_doubt(reason);
    report_progress();
    auto value = step();
    if (value || !interrupted()) std::erase(result_.doubts, reason);
    return value;
  }
  [[nodiscard]] TargetResult& result() { return result_; }
  void report_progress();

  /// Runs `step`, and ends the search if it throws InputError or Unsupported.
  void guarded(const std::function<void()>& step);
  /// Leaves the search at once, from any depth, so that `run` returns.
  [[noreturn]] void end();

 private:
  using Clock = std::chrono::steady_clock;
  struct Ended {};

  void rerun(const Finding& earlier);
  [[nodiscard]] double seconds() const;
  [[nodiscard]] std::optional<Clock::time_point> last_moment() const;

  CaseRunner& runner_;
  const SearchPlan& plan_;
  const SearchListener& listener_;
  TargetResult result_;             // Its findings include sightings.
  std::vector<Finding> confirmed_;  // Only these are merged by cause.
  std::set<std::string> signatures_;
  size_t most_doubts_;
  int64_t cases_ = 0;
  bool is_rerunning_known_ = false;
  bool is_free_ = false;  // While set, cases do not count against the plan's runs.
  bool has_failed_fast_ = false;
  Clock::time_point start_ = Clock::now();
  double excused_seconds_ = 0;
  Clock::time_point reported_ = start_, target_asked_ = start_;
};

}  // namespace kerncheck
