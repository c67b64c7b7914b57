#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign.hpp"

namespace kerncheck {

/// How `verify` and the Python package choose their cases.
struct Audit {
  std::string tier = "presubmit";    ///< Or "quick" or "deep".
  std::vector<std::string> regimes;  ///< All, if empty.
  std::optional<int64_t> runs;       ///< In place of the tier's.
  uint64_t seed = 0;
  std::filesystem::path suite;       ///< A .npz of inputs to run in place of new ones.
  std::filesystem::path save_suite;  ///< Where to save the inputs that are run.
};

/// Throws InputError for an unknown tier or regime, or a suite that does not fit the target.
Plan plan_audit(const Examiner& examiner, const Audit& audit);

}  // namespace kerncheck
