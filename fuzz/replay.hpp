#pragma once

#include "fuzz/examiner.hpp"

namespace kerncheck {

/// Runs a saved finding's case once. If it still fails and `shrinks`, shrinks it with ten times a
/// campaign's effort. A case that the target file no longer allows is inconclusive.
TargetResult replay(Examiner& examiner, const Finding& saved, bool shrinks);

}  // namespace kerncheck
