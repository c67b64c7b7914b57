#pragma once

#include <filesystem>
#include <string>

#include "core/result.hpp"

namespace kerncheck {

inline constexpr int kReportFormat = 1;
inline constexpr uintmax_t kMaxReportMib = 512;

/// Where a finding is saved, relative to the folder that holds report.json.
std::filesystem::path finding_path(const Finding& finding);

std::string format_json(const RunResult& run);

/// Reads a folder's report.json, and the findings that it names. What a baseline said is left out.
/// Throws InputError, naming the file and the cause, for anything but a whole report.
RunResult load_report(const std::filesystem::path& folder);

}  // namespace kerncheck
