#pragma once

#include <functional>
#include <vector>

#include "fuzz/engines/corpus.hpp"
#include "fuzz/kernels/kernel_runner.hpp"
#include "fuzz/kernels/narrowing.hpp"
#include "fuzz/kernels/throttle.hpp"
#include "fuzz/kernels/variant_sweep.hpp"
#include "fuzz/search/search.hpp"
#include "generators/size_ladder.hpp"

namespace kerncheck {

/// The search over the inputs of one function. The plan's engine offers it sequences of choices. It
/// turns each into a case, puts off those that are too large or need too many compiles just now,
/// runs the rest, and shrinks and confirms each new defect. Between those it climbs the SizeLadder,
/// which gets a fixed share of the cases and of the work, and tries giant cases if the ranges allow
/// them.
class KernelSearch : public Search {
 public:
  /// One case in this many is the ladder's.
  static constexpr int64_t kCasesPerRung = 6;

  /// An engine's own shrinker. Given a test of whether choices fail, it returns simpler ones that
  /// still do.
  using ChoiceShrinker = std::function<Words(const std::function<bool(const Words&)>&)>;

  KernelSearch(KernelRunner& runner, const SearchPlan& plan, const SearchListener& listener);

  [[nodiscard]] KernelRunner& runner() const { return runner_; }

  /// What the latest case covered. The target starts to record that at the first call of this.
  CoverageFeedback& feedback();
  /// The corpus entries that reached something new when this search ran them.
  [[nodiscard]] const std::vector<Words>& useful_entries() const { return useful_entries_; }

  /// Runs the case that these choices give, unless it is put off, and returns whether it ran. An
  /// `urgent` case is put off only if it is far too large. It does not return once the search is
  /// over.
  bool offer(const Words& words, bool urgent = false, const ChoiceShrinker& shrink_choices = {});
  /// For the suite, which makes its own cases: runs one, and records its outcome in `cell`.
  void run_in(SuiteCell& cell, Case test) {
    pick_variant(test);
    check(test, {}, &cell);
  }

 private:
  CaseResult run_case(const Case& test) override { return check(test); }
  void run_corpora() override;
  void explore() override { plan().engine->run(*this); }

  void climb();
  void sweep_variants();
  void try_giant();
  void leave_out_giant(const std::string& reason);
  bool try_choices(const Words& words, bool urgent, const ChoiceShrinker& shrink_choices);
  void before_end() override;
  void pick_variant(Case& test);
  void run_narrowed(Case test, Choices& choices, const ChoiceShrinker& shrink_choices);
  bool run_changed(Narrowing::Change& change, const Words& words);
  CaseResult run_drawn(Case test, Choices& choices, const ChoiceShrinker& shrink_choices);
  void check_batch();
  /// The cases that have run, and those that wait in the batch.
  [[nodiscard]] int64_t drawn_cases() const { return counted_cases() + std::ssize(batch_); }
  bool may_compile();
  [[nodiscard]] Words with_sizes_run_before(Words words) const;
  CaseResult check(const Case& test, const ChoiceShrinker& shrink_choices = {},
                   SuiteCell* cell = nullptr);
  void store(const Words& words);
  Case with_simpler_choices(const ChoiceShrinker& shrink_choices, const Finding& raw);
  // Returns false if a suspected hang was only a slow case.
  bool investigate(Finding raw, const ChoiceShrinker& shrink_choices);

  KernelRunner& runner_;
  SizeThrottle throttle_;
  SizeLadder ladder_;
  Narrowing narrowing_{runner_.domain()};
  uint64_t variants_ = 0;
  std::optional<VariantSweep> sweep_;
  std::optional<uint64_t> swept_variant_;  // Set while a case of the sweep runs.
  Words rung_;  // The ladder's next case, while that waits for its work to be earned.
  double rung_work_ = 0;
  double ladder_credit_;  // The work that the ladder may still spend.
  int64_t climb_at_;      // The number of the case before which it next has a turn.
  int64_t giant_at_;      // The number of the case before which the next giant one runs.
  int64_t giant_turns_ = 0;
  Random giant_random_;
  bool makes_batches_;
  std::vector<Case> batch_;
  CoverageFeedback feedback_;
  SeenFeatures features_;
  std::vector<Words> useful_entries_;
  // For a target that is slow on new sizes: the choices that have had new ones, and the number of
  // the case
  // from which others may. The nth such case is followed by n that repeat earlier sizes.
  std::vector<Words> sizes_run_;
  int64_t new_sizes_at_ = 0;
  bool is_guided_ = false;
  int64_t compiled_at_ = 0;  // The number of the latest case that needed a compile.
  int64_t put_off_ = 0;      // Cases since then that would have needed one.
  int unsupported_in_a_row_ = 0;
  int hangs_in_a_row_ = 0;
  bool ran_largest_ = false;
  bool has_built_ = false;
};

}  // namespace kerncheck
