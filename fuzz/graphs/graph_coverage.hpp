#pragma once

// Records, for the report, which ops and tags a search over graphs has really checked.

#include "core/results/coverage.hpp"
#include "oracle/tags/tags.hpp"

namespace kerncheck {

/// Counts the op of the step with this number, its spelling, and each pair that it forms with the
/// ops that feed it.
void count_as_checked(const Program& program, size_t number, GraphCoverage& coverage);

/// For a step whose values were right. If it is data movement beside a quantize op, or the reverse,
/// an optimiser may have carried one across the other, so the tags count as kept.
void count_as_kept(const Program& program, size_t number, GraphCoverage& coverage);

/// Enters what became of one tag in the table of ops by tags. An arithmetic op gets a row only once
/// it is at fault. `culprit` is the primitive or context that the framework blames.
void count_tag_verdict(const Program& program, const TagVerdict& verdict,
                       const std::string& culprit, GraphCoverage& coverage);

}  // namespace kerncheck
