#pragma once

#include <memory>
#include <optional>
#include <string>

#include "generators/cases.hpp"
#include "oracle/judge.hpp"
#include "targets/target.hpp"

namespace kerncheck {

/// How a target is opened and judged.
struct Setup {
  DeviceChoice device = DeviceChoice::automatic;
  std::string contract;  ///< If not empty, it replaces the target file's.
  bool mpfr_only = false;
};

/// A target with its oracle: it takes a case and says what is wrong.
class Examiner {
 public:
  /// Throws InputError for a mistake in the target file or the kernel, before any case runs.
  Examiner(const std::filesystem::path& target_file, Setup setup);

  [[nodiscard]] Target& target() const { return *target_; }
  [[nodiscard]] const Domain& domain() const { return target_->file().domain; }
  [[nodiscard]] const CaseGenerator& generator() const { return generator_; }
  [[nodiscard]] std::optional<std::string> refuse_shapes(const Case& test) const;
  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const;

  /// Whether every case needs MPFR, which is many times slower.
  [[nodiscard]] bool always_needs_mpfr() const;

  /// Quick: float64 may decide a wrong value, and a hang is only suspected. Adds to `coverage` if
  /// given.
  std::optional<Defect> screen(const Case& test, Coverage* coverage = nullptr);
  /// Sure: MPFR confirms a wrong value, and a hang gets far more time.
  std::optional<Defect> confirm(const Case& test, Coverage* coverage = nullptr);
  /// Gives later cases more time, after a suspected hang proved to be only slow. Returns false once
  /// there is no more to give.
  bool wait_longer();

  [[nodiscard]] Finding finding(Defect defect, Case test, Dims found_at) const;
  /// A result with no cases yet.
  [[nodiscard]] TargetResult blank_result() const;

 private:
  std::optional<Defect> examine(const Case& test, int patience, bool sure, Coverage* coverage);

  Setup setup_;
  std::unique_ptr<Target> target_;
  const Contract& contract_;
  Oracle oracle_;
  CaseGenerator generator_;
  int patience_ = 1;
};

}  // namespace kerncheck
