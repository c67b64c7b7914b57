#pragma once

#include <filesystem>
#include <vector>

#include "fuzz/campaign.hpp"
#include "fuzz/graphs/examiner.hpp"

namespace kerncheck {

/// Runs a saved finding's case once. If it still fails and `shrinks`, shrinks it with ten times a
/// campaign's effort. A case that the target file no longer allows is inconclusive.
TargetResult replay(Examiner& examiner, const Finding& saved, bool shrinks);

inline constexpr uint64_t kSuiteSeed = 1;

/// The fixed suite, after the cases of the findings saved for this target under `corpus`.
TargetResult conform(Examiner& examiner, const std::filesystem::path& corpus,
                     const Listener& listener);

TargetResult conform(GraphExaminer& examiner, const std::filesystem::path& corpus,
                     const Listener& listener);

/// The target files of the example kernels, and the folder with their saved cases.
std::vector<std::filesystem::path> bundled_targets();
std::filesystem::path bundled_corpus();

}  // namespace kerncheck
