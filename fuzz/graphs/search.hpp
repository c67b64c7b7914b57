#pragma once

#include "fuzz/campaign.hpp"
#include "fuzz/graphs/examiner.hpp"

namespace kerncheck {

/// Runs the plan's earlier findings, and then the suite or else random graphs until the plan ends.
/// Each graph gets several inputs, and each input is one case.
TargetResult search_graphs(GraphExaminer& examiner, const Plan& plan,
                           const Listener& listener = {});

/// Runs a saved finding's graph once, in this target's own spellings where it lacks the saved ones.
/// If it still fails and `shrinks`, shrinks it with ten times a search's effort.
TargetResult replay(GraphExaminer& examiner, const Finding& saved, bool shrinks);

/// A saved case as this target can run it. Throws Unsupported if it cannot.
Case adopted(GraphExaminer& examiner, Case test);

}  // namespace kerncheck
