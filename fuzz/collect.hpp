#pragma once

#include "fuzz/campaign.hpp"
#include "targets/process.hpp"

namespace kerncheck {

/// Adds one of a search's reports to its result.
void take(const Message& message, TargetResult& result, const Listener& listener);

}  // namespace kerncheck
