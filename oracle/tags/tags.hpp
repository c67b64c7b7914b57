#pragma once

// Checks that a quantizer carries its tags through a random program correctly.

#include <vector>

#include "core/domain/case.hpp"
#include "oracle/intervals/contract.hpp"
#include "oracle/tags/tag_flow.hpp"

namespace kerncheck {

/// Applies the rule of TagFlow to a program whose steps had the tags in `seen`.
std::vector<TagVerdict> judge_tags(const Case& test, const std::vector<TagDef>& tags,
                                   const std::vector<StepTags>& seen, const Contract& contract);

}  // namespace kerncheck
