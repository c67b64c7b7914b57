#pragma once

#include <string>

#include "reports/fields.hpp"

namespace kerncheck {

/// Replaces control characters, which could otherwise drive the terminal. Line breaks stay.
std::string printable(std::string text);
/// One word for a POSIX shell.
std::string shell_word(const std::string& text);

/// Which device was taken, and what that can and cannot check.
std::string format_device(const TargetResult& result);
/// One line, with no line break.
std::string format_progress(const TargetResult& result);
std::string format_fields(const Fields& fields);
std::string format_finding(const Finding& finding);
/// Each finding, then the verdict.
std::string format_result(const TargetResult& result);

}  // namespace kerncheck
