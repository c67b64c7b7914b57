#pragma once

// Writes and reads report.json, the report for programs. It holds all that the other reports show,
// so runs can be merged from it. docs/report.schema.json describes each key.

#include <filesystem>
#include <string>

#include "core/results/result.hpp"

namespace kerncheck {

inline constexpr int kReportFormat = 1;
inline constexpr uintmax_t kMaxReportMib = 512;

/// Where a finding is saved, relative to the folder that holds report.json.
std::filesystem::path finding_path(const Finding& finding);

/// The text of report.json. It names each finding's file, which holds the case and is saved apart.
std::string format_json(const RunResult& run);

/// Reads a folder's report.json, and the findings that it names.
/// Throws InputError, naming the file and the cause, for anything but a whole report.
RunResult load_report(const std::filesystem::path& folder);

}  // namespace kerncheck
