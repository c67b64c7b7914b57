#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/result.hpp"

namespace kerncheck {

/// What a search over graphs tried, and what was refused, as labelled lines.
std::vector<std::pair<std::string, std::string>> summarise(const GraphCoverage& graphs,
                                                           int64_t cases);

}  // namespace kerncheck
