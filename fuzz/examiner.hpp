#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "fuzz/assessor.hpp"
#include "generators/cases.hpp"
#include "targets/target.hpp"

namespace kerncheck {

/// A target with its oracle: it takes a case and says what is wrong.
class Examiner {
 public:
  /// Throws InputError for a mistake in the target file or the kernel, before any case runs.
  Examiner(const std::filesystem::path& target_file, Setup setup);
  Examiner(TargetFile file, Setup setup);

  [[nodiscard]] Target& target() const { return *target_; }
  [[nodiscard]] const Domain& domain() const { return target_->file().domain; }
  [[nodiscard]] const CaseGenerator& generator() const { return generator_; }
  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] std::optional<std::string> refuse_shapes(const Case& test) const;
  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const;

  /// Whether every case needs MPFR, which is many times slower.
  [[nodiscard]] bool always_needs_mpfr() const;
  /// The most that a case may cost, if it is to run whatever the throttle says.
  [[nodiscard]] double most_urgent_work() const { return always_needs_mpfr() ? 2.5e5 : 5e6; }

  /// Whether the target has run a case with the same specialisation, so that this one is cheap.
  [[nodiscard]] bool is_compiled(const Case& test) const;
  [[nodiscard]] int64_t specialisations() const { return std::ssize(specialisations_); }

  /// The time that judged cases have spent in the kernel.
  [[nodiscard]] double seconds_in_target() const { return in_target_.count(); }

  /// Quick: float64 may decide a wrong value, and a hang is only suspected. Adds to `coverage` if
  /// given.
  std::optional<Defect> screen(const Case& test, Coverage* coverage = nullptr);
  /// Sure: MPFR confirms a wrong value, and a hang gets far more time.
  std::optional<Defect> confirm(const Case& test, Coverage* coverage = nullptr);
  /// Enters the case that has just been screened, and its defect, in a cell of the suite.
  void grade(const Case& test, const std::optional<Defect>& defect, Cell& cell);
  /// Gives later cases more time, after a suspected hang proved to be only slow. Returns false once
  /// there is no more to give.
  bool wait_longer();
  /// For a wrong value: sets `meets` to the strictest contract that the kernel keeps on the
  /// finding's case, on `unshrunk`, and on a few hundred more from every regime.
  void find_contract_met(Finding& finding, const Case& unshrunk);

  [[nodiscard]] Finding finding(Defect defect, Case test, Dims found_at) const;
  /// A result with no cases yet.
  [[nodiscard]] TargetResult blank_result() const { return blank_; }

 private:
  std::optional<Defect> examine(const Case& test, int patience, bool sure, Coverage* coverage);

  Setup setup_;
  Assessor assessor_;
  std::unique_ptr<Target> target_;
  CaseGenerator generator_;
  TargetResult blank_;
  std::set<std::string> specialisations_;
  std::set<std::string> upheld_;  // The signatures of wrong values that MPFR has seen.
  Outputs latest_;
  int patience_ = 1;
  std::chrono::duration<double> in_target_{};
};

}  // namespace kerncheck
