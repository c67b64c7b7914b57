#pragma once

// Writes a run's result in the formats that people and CI systems read: junit.xml, summary.md and
// index.html. All text that comes from users is escaped.

#include <string>

#include "core/results/result.hpp"

namespace kerncheck {

/// JUnit XML with a test suite for each target. Its tests are the findings, the verdict (unless the
/// findings already give it), and each row of the conformance matrix. A known finding is "skipped".
std::string format_junit(const RunResult& run);
/// A Markdown summary, failures first, and cut short enough for a comment on a pull request.
std::string format_markdown(const RunResult& run);
/// One HTML page, which has no scripts and loads nothing else.
std::string format_html(const RunResult& run);

}  // namespace kerncheck
