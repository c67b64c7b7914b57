#pragma once

#include <string>

#include "core/result.hpp"

namespace kerncheck {

// Each gives a <figure> for the HTML page, or nothing if there is nothing to show.

std::string draw_histogram(const std::string& output, const OutputStats& stats);
std::string draw_error_map(const Defect& defect);
/// A finding's graph, with the path of its tag, or else the steps at fault, marked.
std::string draw_graph(const Finding& finding);

}  // namespace kerncheck
