#pragma once

// Merges the results of several runs or shards into one, for `kerncheck report`, `--jobs` and
// `--resume`. Coverage adds up, and findings with one cause become one finding.

#include <filesystem>
#include <vector>

#include "core/results/result.hpp"

namespace kerncheck {

/// Adds the coverage and findings of `other`, an earlier result of the same target, to `into`.
void combine(TargetResult& into, TargetResult other);

/// Merges the results that share a target's name, code, device, contract and engine; other results
/// stay apart. The order of `runs` does not matter, and a run that is given twice counts once.
RunResult merge(std::vector<RunResult> runs);

/// `folder` and each folder below it, through links too, that has a report.json. The shards of a
/// job are left out, since the job's own report holds them.
std::vector<std::filesystem::path> find_reports(const std::filesystem::path& folder);

}  // namespace kerncheck
