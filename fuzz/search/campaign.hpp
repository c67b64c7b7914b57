#pragma once

#include "fuzz/search/search.hpp"

namespace kerncheck {

/// Runs a search on behalf of a command. After SIGINT or SIGTERM it returns what has been found,
/// marked as unfinished. Where the runner asks for it, the search runs in a child process and sends
/// each finding to this one, so that a crash or a stuck case there loses nothing. The listener is
/// always called in this process.
TargetResult run_campaign(CaseRunner& runner, const SearchPlan& plan,
                          const SearchListener& listener = {});

}  // namespace kerncheck
