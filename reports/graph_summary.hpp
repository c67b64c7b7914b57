#pragma once

// The part of a report that only a graph target has: how many graphs ran, and why some did not.

#include <string>
#include <utility>
#include <vector>

#include "core/results/result.hpp"

namespace kerncheck {

/// Pairs of a label and its text, which say what a search over graphs tried, what the framework
/// refused, and what could not be judged.
std::vector<std::pair<std::string, std::string>> summarise(const GraphCoverage& graphs,
                                                           int64_t cases);

}  // namespace kerncheck
