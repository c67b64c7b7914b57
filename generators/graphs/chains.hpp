#pragma once

// Chains of ops that a compiler merges into one, such as a slice of a slice. The merged op must
// still clamp each start, and follow each view's strides.

#include <string_view>
#include <vector>

#include "core/util/random.hpp"

namespace kerncheck {

/// One set of ops that merge with each other.
const std::vector<std::string_view>& draw_merging_ops(Random& random);

}  // namespace kerncheck
