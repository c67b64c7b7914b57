#pragma once

#include "fuzz/case_runner.hpp"

namespace kerncheck {

/// Runs a saved finding's case, for `repro` and `reduce`. If it still fails and `shrinks` is set,
/// it is shrunk with ten times a search's effort. A case that the target does not allow gives an
/// inconclusive result.
TargetResult replay(CaseRunner& runner, const Finding& saved, bool shrinks);

}  // namespace kerncheck
