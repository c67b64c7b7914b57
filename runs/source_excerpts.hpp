#pragma once

// Reads from a kernel's source files what a report needs, so that the report can later be shown,
// merged and matched against a baseline without those files.

#include "core/results/result.hpp"

namespace kerncheck {

/// A finding's anchors: its signatures, with a hash of each line's text in place of the line's
/// number, as in "race:k.cu:#3fa0c2d1". An anchor stays the same when lines are added elsewhere or
/// the line is indented anew. A signature that names no readable line is its own anchor.
std::vector<std::string> anchors_of(const Finding& finding);

/// Copies into `result.source_text` each source line that has code or a finding, and three lines on
/// either side.
void quote_sources(TargetResult& result);

}  // namespace kerncheck
