#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/kernels/kernel_runner.hpp"
#include "fuzz/search/plan.hpp"

namespace kerncheck {

/// How many and which cases `verify` and kerncheck.check run. A tier is a fixed amount of effort,
/// counted in rounds through the input regimes.
struct TierOptions {
  std::string tier = "presubmit";    ///< Or "quick" or "deep".
  std::vector<std::string> regimes;  ///< All, if empty.
  std::optional<int64_t> runs;       ///< In place of the tier's.
  std::optional<double> seconds;     ///< A budget in time, in place of the tier's.
  uint64_t seed = 0;
  std::filesystem::path suite;       ///< A .npz of inputs to run in place of new ones.
  std::filesystem::path save_suite;  ///< Where to save the inputs that are run.
};

/// The plan that runs those cases. Throws InputError for an unknown tier or regime, or a suite that
/// does not fit the target.
SearchPlan plan_for_tier(const KernelRunner& runner, const TierOptions& chosen);

}  // namespace kerncheck
