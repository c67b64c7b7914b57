#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "core/result.hpp"
#include "fuzz/examiner.hpp"
#include "fuzz/interrupt.hpp"

namespace kerncheck {

enum class Engine : uint8_t { libfuzzer, rapidcheck, suite, regimes };

const char* name_of(Engine engine);

inline constexpr uint64_t kSuiteSeed = 1;

/// It ends at whichever limit comes first. Shrinking a finding may run past the time.
struct Plan {
  Engine engine = Engine::libfuzzer;
  uint64_t seed = 0;
  std::optional<double> seconds;
  std::optional<int64_t> runs;
  bool fail_fast = false;
  std::vector<Case> saved_cases;  ///< Run first.
  std::vector<size_t> regimes;    ///< For that engine; all if empty.
  /// Findings of other runs. Their cases run first, and do not count against `runs`.
  std::vector<Finding> earlier;
  /// Folders of choices to run next, likewise. But for the suite, the first gets all that matter.
  std::vector<std::filesystem::path> corpora;
  /// It picks among saved cases and the suite's. The seed and `runs` are already its own.
  Shard shard;
  std::vector<std::string> only;  ///< Shell patterns for the names of the suite's cases.
  /// A known finding does not end a search that is to fail fast.
  std::function<bool(const Finding&)> is_known = [](const Finding&) { return false; };

  /// Whether the cases of this name are wanted, of any shard.
  [[nodiscard]] bool wants(const std::string& name) const;
  /// Whether a saved case of this name is this shard's to run.
  [[nodiscard]] bool takes_saved(const std::string& name) const;
};

struct Listener {
  /// Called several times a second.
  std::function<void(const TargetResult&)> on_progress = [](const TargetResult&) {};
  /// Called when a finding is made or changes, and when it is withdrawn or merged into another.
  std::function<void(const Finding&)> on_finding = [](const Finding&) {};
  std::function<void(const Finding&)> on_withdrawn = [](const Finding&) {};
  /// Called for a defect that has just been seen, and is neither shrunk nor confirmed.
  std::function<void(const Finding&)> on_sighting = [](const Finding&) {};
};

/// Searches in a child process. After SIGINT or SIGTERM it returns what it has.
TargetResult run_campaign(Examiner& examiner, const Plan& plan, const Listener& listener = {});

/// The same in this process, for a target that cannot be forked. It takes the regimes in turn.
TargetResult run_campaign_here(Examiner& examiner, const Plan& plan);

}  // namespace kerncheck
