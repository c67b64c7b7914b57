#pragma once

#include <filesystem>
#include <vector>

#include "core/finding.hpp"

namespace kerncheck {

/// The target files of the example kernels, and the folder with their saved cases.
std::vector<std::filesystem::path> bundled_targets();
std::filesystem::path bundled_corpus();

/// A target's findings, at any depth under `folder`.
std::vector<Finding> saved_findings(const std::filesystem::path& folder, const std::string& target);

}  // namespace kerncheck
