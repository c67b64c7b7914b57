#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/result.hpp"

namespace kerncheck {

/// What a search over graphs tried, and what was refused, as labelled lines.
std::vector<std::pair<std::string, std::string>> summarise(const GraphCoverage& graphs,
                                                           int64_t cases);

/// The table of op by tag; nothing for a target with no tags.
std::string format_tag_table(const GraphCoverage& graphs);

}  // namespace kerncheck
