#pragma once

// Finds what a run replays before it searches: the findings saved in a corpus folder, and the
// example targets and corpus that ship with kerncheck.

#include <filesystem>
#include <vector>

#include "core/results/finding.hpp"

namespace kerncheck {

/// The target files of the correct example kernels, which `conform` runs by default.
std::vector<std::filesystem::path> bundled_targets();
/// The folder with the saved cases of the example kernels.
std::filesystem::path bundled_corpus();

/// The findings of the target of this name, at any depth under `folder`. Throws InputError for a
/// .json file that is neither a finding nor a report.
std::vector<Finding> saved_findings(const std::filesystem::path& folder, const std::string& target);

}  // namespace kerncheck
