#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "fuzz/campaign.hpp"
#include "fuzz/corpus.hpp"
#include "fuzz/throttle.hpp"
#include "targets/process.hpp"

namespace kerncheck {

/// The working side of a campaign. An engine offers it choices until it reports that it is done.
class Search {
 public:
  enum Report : char {
    kProgress = 'P',
    kSighting = 'S',
    kFinding = 'F',
    kNote = 'N',
    kWithdrawn = 'W',
    kDoubt = 'D',
    kBadInput = 'E',
    kDone = 'Z',
  };

  /// An engine's own shrinker. It returns simpler choices for which the test still holds.
  using Simplify = std::function<Words(const std::function<bool(const Words&)>&)>;

  /// For kDone it must not return: it throws, or ends the process, which is the only way out of
  /// libFuzzer.
  using Reporter = std::function<void(char kind, std::string_view body)>;

  Search(Examiner& examiner, const Plan& plan, Reporter report);

  [[nodiscard]] Examiner& examiner() const { return examiner_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] uint64_t seed() const { return plan_.seed; }

  /// What the latest case covered. The target fills it from the first call of this on.
  Feedback& feedback();
  /// The choices from the corpus that proved to matter.
  [[nodiscard]] const std::vector<Words>& stored() const { return stored_; }

  /// Runs all that the plan has ready: its cases, earlier findings and corpora.
  void run_saved_cases();
  /// Returns false if the case was too large to run just now. An `urgent` one runs regardless.
  bool offer(const Words& words, bool urgent = false, const Simplify& simplify = {});

  /// For the suite, which makes its own cases. A step's InputError ends the search.
  void guarded(const std::function<void()>& step);
  Cell& cell(const std::string& name) { return coverage_.suite[name]; }
  void run_in(Cell& cell, const Case& test) { examine(test, {}, &cell); }
  [[noreturn]] void conclude();

 private:
  enum class Result : uint8_t { passed, failed, unjudged };

  void run_earlier(const Finding& finding);
  void run_corpora();
  bool try_choices(const Words& words, bool urgent, const Simplify& simplify);
  bool may_compile();
  Result examine(const Case& test, const Simplify& simplify = {}, Cell* cell = nullptr);
  void doubt(const std::string& reason);
  void store(const Words& words);
  // Returns false if a suspected hang was only a slow case.
  bool investigate(Finding raw, const Simplify& simplify);
  void keep(Finding finding);
  void report_progress();

  using Clock = std::chrono::steady_clock;

  Examiner& examiner_;
  const Plan& plan_;
  Reporter report_;
  Throttle throttle_;
  Coverage coverage_;
  std::vector<Finding> findings_;
  std::set<std::string> signatures_;
  std::set<std::string> doubts_;
  Feedback feedback_;
  Features features_;
  std::vector<Words> stored_;
  bool is_guided_ = false;
  bool is_free_ = false;  // Cases do not count against the plan's runs.
  int64_t attempts_ = 0;
  int64_t compiled_at_ = 0;
  int64_t put_off_ = 0;  // Cases since then that would have needed a compile.
  int unsupported_in_a_row_ = 0;
  int hangs_in_a_row_ = 0;
  bool ran_largest_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point reported_ = start_, lines_added_ = start_;
};

}  // namespace kerncheck
