#pragma once

// Reads the tags on one value, as python/kerncheck/graphs/trail.py writes them.

#include <nlohmann/json.hpp>

#include "core/graphs/capabilities.hpp"

namespace kerncheck {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tag, text, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepTags, tags, quantizes, blame)

}  // namespace kerncheck
