#pragma once

#include <functional>
#include <string>

#include "core/result.hpp"

namespace kerncheck {

/// Replaces control characters, which could otherwise drive the terminal. Line breaks stay.
std::string printable(std::string text);
/// One word for a POSIX shell.
std::string shell_word(const std::string& text);

/// Which device was taken, and what that can and cannot check.
std::string format_device(const TargetResult& result);
/// One line, with no line break.
std::string format_progress(const TargetResult& result);
/// Each finding, then the verdict. `rerun` gives the command that replays a finding.
std::string format_result(const TargetResult& result,
                          const std::function<std::string(const Finding&)>& rerun);

}  // namespace kerncheck
