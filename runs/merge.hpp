#pragma once

#include <filesystem>
#include <vector>

#include "core/result.hpp"

namespace kerncheck {

/// Adds a result of the same target. Findings with one cause become one.
void combine(TargetResult& into, TargetResult other);

/// One result for each target that ran the same code in the same way, whatever the order of `runs`.
/// A run that is given twice counts once.
RunResult merge(std::vector<RunResult> runs);

/// The folder if it has a report, and otherwise those below it that have. The report in `out` may
/// be an earlier merge, and so counts only if there is none below it.
std::vector<std::filesystem::path> find_reports(const std::filesystem::path& folder,
                                                const std::filesystem::path& out);

}  // namespace kerncheck
