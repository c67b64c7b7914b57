#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/results/result.hpp"
#include "fuzz/engines/engines.hpp"

namespace kerncheck {

/// The seed of the conformance suite, which never changes.
inline constexpr uint64_t kSuiteSeed = 1;

/// What one search is to do: where its cases come from, and when it stops. It stops at whichever
/// limit comes first, though shrinking a finding may run past the time.
struct SearchPlan {
  const Engine* engine = &kRegimesEngine;
  uint64_t seed = 0;
  std::optional<double> seconds;
  std::optional<int64_t> runs;    ///< The most cases to run.
  bool fail_fast = false;         ///< Stop at the first finding that `is_known` does not excuse.
  std::vector<Case> saved_cases;  ///< These run before all others.
  std::vector<size_t> regimes;    ///< Those that the regimes engine takes; all if empty.
  /// Findings of other runs. Their cases run next, and do not count against `runs`.
  std::vector<Finding> earlier;
  /// Corpus folders, whose entries run after those and do not count either. Unless this is the
  /// suite, the first folder receives every entry that is worth keeping.
  std::vector<std::filesystem::path> corpora;
  /// Picks this run's share of the saved cases and of the suite. `seed` and `runs` are already the
  /// shard's own.
  Shard shard;
  std::vector<std::string> only;  ///< Shell patterns for the names of the suite's cells.
  /// Whether the baseline has a finding.
  std::function<bool(const Finding&)> is_known = [](const Finding&) { return false; };

  [[nodiscard]] bool is_suite() const { return engine == &kSuiteEngine; }
  /// Whether `only` lets the suite's cell of this name run, in any shard.
  [[nodiscard]] bool wants(const std::string& name) const;
  /// Whether a saved case of this name is this shard's to run.
  [[nodiscard]] bool takes_saved(const std::string& name) const;
};

}  // namespace kerncheck
