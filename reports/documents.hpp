#pragma once

#include <string>

#include "core/result.hpp"

namespace kerncheck {

/// A suite for each target, with a test for its verdict, each finding and each row of its matrix.
std::string format_junit(const RunResult& run);
/// Short enough for a comment on a pull request.
std::string format_markdown(const RunResult& run);
/// One page with no scripts, which loads nothing else.
std::string format_html(const RunResult& run);

}  // namespace kerncheck
