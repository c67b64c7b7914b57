#pragma once

// Lays out findings and results as plain text for the terminal.

#include <string>

#include "reports/fields.hpp"

namespace kerncheck {

/// Replaces ASCII control characters, which could drive the terminal, with '?'. Line breaks and
/// tabs stay.
std::string printable(std::string text);
/// The text as one word of a POSIX shell command, quoted only if it needs to be.
std::string shell_word(const std::string& text);

/// Which device ran the target, and which defects that device can and cannot detect.
std::string format_device(const TargetResult& result);
/// The status line of a run in progress, with no line break.
std::string format_progress(const TargetResult& result);
/// An indented line for each field, with the labels in one column.
std::string format_fields(const Fields& fields);
/// A headline, the fields, and the command that replays the finding.
std::string format_finding(const Finding& finding);
/// A table with a row for each target: its verdict, and its first finding or reason.
std::string format_verdicts(const std::vector<TargetResult>& results);

/// Each finding, then the verdict with its fields and tables.
std::string format_result(const TargetResult& result);

}  // namespace kerncheck
