#pragma once

// The SVG pictures of the HTML report. Each function returns a <figure> element, or an empty string
// if there is nothing to show.

#include <string>

#include "core/results/result.hpp"

namespace kerncheck {

/// A histogram of how far an output's elements lay from their exact values, in ULP.
std::string draw_histogram(const std::string& output, const OutputStats& stats);
/// A grid that shows where in the output the wrong elements lie.
std::string draw_error_map(const Defect& defect);
/// A finding's graph. The path of a lost or untrue tag is marked, or else the ops at fault.
std::string draw_graph(const Finding& finding);

}  // namespace kerncheck
