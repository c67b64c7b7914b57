#pragma once

#include "core/result.hpp"

namespace kerncheck {

// What a report takes from the source files, so that it can be read and merged without them.

/// See Filing::anchors. A line is named by its text, and not by its number.
std::vector<std::string> anchors_of(const Finding& finding);

/// Fills in `source_text`, for the lines that have code or a finding and those near them.
void quote_sources(TargetResult& result);

}  // namespace kerncheck
