#pragma once

#include "fuzz/campaign.hpp"
#include "targets/process.hpp"

namespace kerncheck {

// How a search's reports become a result.

void take(const Message& message, TargetResult& result, const Listener& listener);
void add_doubt(TargetResult& result, const std::string& doubt);
/// Adds the doubts and notes that follow from what a result covered.
void qualify(TargetResult& result);
/// The same, and says which dimensions were not tried to their tops.
void conclude(const Domain& domain, TargetResult& result);

}  // namespace kerncheck
