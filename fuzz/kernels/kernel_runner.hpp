#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "fuzz/case_runner.hpp"
#include "fuzz/kernels/giant_cases.hpp"
#include "fuzz/kernels/output_checker.hpp"
#include "fuzz/kernels/second_judge.hpp"
#include "generators/cases.hpp"
#include "targets/target.hpp"

namespace kerncheck {

/// Runs cases on the one function that a target file describes, and has the oracle judge each
/// result. It also owns the generator of that function's cases, and remembers which compiled
/// variants (specialisations) of the function exist.
class KernelRunner : public CaseRunner {
 public:
  /// Throws InputError for a mistake in the target file or the kernel, before any case runs.
  KernelRunner(const std::filesystem::path& target_file, TargetOptions options);
  KernelRunner(TargetFile file, TargetOptions given);

  [[nodiscard]] TargetResult blank_result() const override { return blank_; }
  std::unique_ptr<Search> make_search(const SearchPlan& plan,
                                      const SearchListener& listener) override;
  /// libFuzzer never returns, and the executor cannot be stopped in the middle of a case.
  [[nodiscard]] bool searches_in_child() const override { return true; }
  Case adapt(Case saved) override;
  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override;
  std::optional<Finding> reproduce(const Finding& saved, const Case& test, int shrink_effort,
                                   TargetResult& result) override;
  std::string standalone_program(const Finding& finding,
                                 const std::filesystem::path& path) override;
  void add_target_coverage(TargetResult& result) const override;

  [[nodiscard]] Target& target() const { return *target_; }
  [[nodiscard]] const Domain& domain() const { return target_->file().domain; }
  [[nodiscard]] const CaseGenerator& generator() const { return generator_; }
  [[nodiscard]] const GiantCases& giants() const { return giants_; }
  [[nodiscard]] const Contract& contract() const { return checker_.contract(); }
  /// As `refuse`, for a case that has sizes and layouts but no contents yet.
  [[nodiscard]] std::optional<std::string> refuse_shapes(const Case& test) const;

  /// Whether every case needs MPFR, which is many times slower than float64.
  [[nodiscard]] bool always_needs_mpfr() const;
  /// The most work that a case may take if it is to bypass the SizeThrottle.
  [[nodiscard]] double most_urgent_work() const { return always_needs_mpfr() ? 2.5e5 : 5e6; }

  /// Whether the target has run a case with the same specialisation, so that this one is cheap.
  [[nodiscard]] bool is_compiled(const Case& test) const;
  [[nodiscard]] int64_t specialisations() const { return std::ssize(specialisations_); }

  /// The time that cases have spent in the kernel itself.
  [[nodiscard]] double seconds_in_target() const { return in_target_.count(); }

  /// Runs and judges a case quickly: float64 may decide a wrong value, and a hang is only
  /// suspected. If `coverage` is given, the case is a search's own: it is entered there, and may be
  /// picked for the second judge.
  std::optional<Defect> screen(const Case& test, Coverage* coverage = nullptr);
  /// See Target::run_ahead.
  void run_ahead(std::span<const Case> tests) { target_->run_ahead(tests, patience_); }
  /// As `screen`, and always with the second judge where the intervals are wide.
  std::optional<Defect> screen_with_both_judges(const Case& test);
  /// Runs and judges a case with care: MPFR confirms a wrong value, a hang gets far more time, and
  /// both judges are asked.
  std::optional<Defect> confirm(const Case& test, Coverage* coverage = nullptr);
  /// Records the case that has just been screened, and its defect, in a cell of the suite.
  void grade(const Case& test, const std::optional<Defect>& defect, SuiteCell& cell);
  /// Gives later cases more time, after a suspected hang proved to be only slow. Returns false once
  /// there is no more to give.
  bool wait_longer();
  /// For a wrong value: sets the finding's `meets` to the strictest contract that the kernel keeps
  /// on the finding's case, on `unshrunk`, and on a few hundred more cases from every regime. It
  /// stays empty if that contract only leaves the wrong element open.
  void find_contract_met(Finding& finding, const Case& unshrunk);

  /// A finding on this target, with all that a replay needs.
  [[nodiscard]] Finding finding(Defect defect, Case test, Dims found_at) const;

 private:
  /// A case whose wrong value has been confirmed, with the outputs that it gave.
  struct Confirmed {
    Case test;
    Outputs outputs;
    Defect defect;
  };

  std::optional<Defect> run_and_judge(const Case& test, int patience, bool sure, bool both_judges,
                                      Coverage* coverage);
  std::optional<Defect> judge_relaunch(const Case& test, int patience, bool sure);
  std::optional<Defect> judge_latest(const Case& test, bool sure, bool both_judges,
                                     Coverage* coverage);

  OutputChecker checker_;
  std::unique_ptr<Target> target_;
  CaseGenerator generator_;
  SecondJudge second_judge_;
  GiantCases giants_;
  TargetResult blank_;
  std::optional<Confirmed>
      confirmed_;  // The latest. Judging the same outputs again would be wasted.
  std::set<std::string> specialisations_;
  std::set<std::string> upheld_;  // The signatures of wrong values that MPFR has confirmed.
  Outputs latest_;                // Of the latest case, or empty if that ended in a defect.
  int patience_ = 1;              // Multiplies the time that a case gets.
  std::chrono::duration<double> in_target_{};
};

}  // namespace kerncheck
