#pragma once

#include "core/results/outcome.hpp"
#include "core/results/result.hpp"
#include "targets/virtual_gpu/stacks.hpp"

namespace kerncheck::virtual_gpu {

/// Keeps track of what a function's cases did on the virtual GPU. python/kerncheck/virtual/case.py
/// is the other end.
class CaseLog {
 public:
  /// How the worker is to run a case.
  [[nodiscard]] nlohmann::json settings_for(const Case& test) const;
  /// Adds what the virtual GPU saw to the outcome. Throws Unsupported if it lacked something, and
  /// Refused if the function declined the case.
  void take(const nlohmann::json& happened, Outcome& outcome);

  /// As `take`, for a giant case.
  SampledOutcome take_sample(const nlohmann::json& happened, Outcome outcome);

  /// Whether to run the latest case again with all that its kernels store spoilt, to learn whether
  /// its results depend on them.
  [[nodiscard]] bool wants_probe() const { return latest_launches_ > 0 && !uses_kernels_; }
  void take_probe(const nlohmann::json& happened, const Outcome& outcome);

  /// Of any one autotuned kernel, and at least 1.
  [[nodiscard]] int64_t most_configurations() const;
  void guide(CoverageFeedback& feedback);
  void add_lines(SourceLines& lines) const;
  /// The latest line that stored to the memory of an output, if a kernel did.
  [[nodiscard]] std::optional<Site> writer_of(const std::string& output) const;
  /// A function that never launched, and a configuration that was never tried, are no pass.
  void conclude(TargetResult& result) const;

 private:
  void take_coverage(const nlohmann::json& coverage);

  FindingReader reader_;
  CoverageFeedback* feedback_ = nullptr;
  Coverage covered_;
  std::map<std::string, Site> writers_;
  std::map<std::string, std::map<std::string, bool>>
      configurations_;                               // By kernel: whether each was tried.
  std::map<std::string, int64_t> cases_that_tuned_;  // By kernel.
  std::map<std::string, std::set<std::string>> tried_in_giant_cases_;
  int64_t cases_ = 0, launches_ = 0, latest_launches_ = 0;
  bool has_probed_ = false, uses_kernels_ = false;
};

/// A guess at which cases share their compiled code. Triton compiles anew by whether each size,
/// stride and address is 1 or a multiple of 16, and launchers pick blocks by powers of two.
std::string likely_specialisation(const Case& test);

}  // namespace kerncheck::virtual_gpu
