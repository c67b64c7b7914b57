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

/// It ends at whichever limit comes first. Shrinking a finding may run past the time.
struct Plan {
  Engine engine = Engine::libfuzzer;
  uint64_t seed = 0;
  std::optional<double> seconds;
  std::optional<int64_t> runs;
  bool fail_fast = false;
  std::vector<Case> saved_cases;  ///< Run first.
  std::vector<size_t> regimes;    ///< For that engine; all if empty.
};

struct Listener {
  /// Called several times a second.
  std::function<void(const TargetResult&)> on_progress = [](const TargetResult&) {};
  /// Called when a finding is made or changes, and when it is withdrawn or merged into another.
  std::function<void(const Finding&)> on_finding = [](const Finding&) {};
  std::function<void(const Finding&)> on_withdrawn = [](const Finding&) {};
};

/// Searches in a child process. After SIGINT or SIGTERM it returns what it has.
TargetResult run_campaign(Examiner& examiner, const Plan& plan, const Listener& listener = {});

/// The same in this process, for a target that cannot be forked. It takes the regimes in turn.
TargetResult run_campaign_here(Examiner& examiner, const Plan& plan);

}  // namespace kerncheck
