#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "fuzz/campaign.hpp"
#include "fuzz/throttle.hpp"
#include "targets/process.hpp"

namespace kerncheck {

using Words = std::vector<uint64_t>;

/// The working side of a campaign. An engine offers it choices until it reports that it is done.
class Search {
 public:
  enum Report : char {
    kProgress = 'P',
    kFinding = 'F',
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

  void run_saved_cases();
  /// Returns false if the case was too large to run just now. An `urgent` one runs regardless.
  bool offer(const Words& words, bool urgent = false, const Simplify& simplify = {});

 private:
  void guarded(const std::function<void()>& step);
  bool try_choices(const Words& words, bool urgent, const Simplify& simplify);
  bool may_compile();
  void run_largest_sizes();
  void examine(const Case& test, const Simplify& simplify = {});
  // Returns false if a suspected hang was only a slow case.
  bool investigate(Finding raw, const Simplify& simplify);
  void keep(Finding finding);
  void report_progress();
  [[noreturn]] void conclude();

  using Clock = std::chrono::steady_clock;

  Examiner& examiner_;
  const Plan& plan_;
  Reporter report_;
  Throttle throttle_;
  Coverage coverage_;
  std::vector<Finding> findings_;
  std::set<std::string> signatures_;
  std::set<std::string> doubts_;
  int64_t attempts_ = 0;
  int64_t compiled_at_ = 0;
  int64_t put_off_ = 0;  // Cases since then that would have needed a compile.
  int unsupported_in_a_row_ = 0;
  int hangs_in_a_row_ = 0;
  bool ran_largest_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point reported_ = start_;
};

}  // namespace kerncheck
