#pragma once

#include <filesystem>
#include <string>

#include "core/result.hpp"

namespace kerncheck {

inline constexpr int kReportFormat = 1;

/// Where a finding is saved, relative to the folder that holds report.json.
std::filesystem::path finding_path(const Finding& finding);

std::string format_json(const RunResult& run);

}  // namespace kerncheck
