#pragma once
// The keys `from` and `valid` of a tensor, which need the oracle to work them out.

#include "targets/target.hpp"

namespace kerncheck {

/// Sets Domain::derive, if any tensor has a `from`.
void derive_by_oracle(Domain& domain);

/// If any tensor has a `valid`: a target that gives `inner` garbage wherever that is 0. The case
/// itself keeps ordinary values there, so that the oracle judges the results as if the garbage had
/// never been read.
std::unique_ptr<Target> with_garbage(std::unique_ptr<Target> inner);

/// The case as the kernel gets it.
Case with_garbage(const Domain& domain, Case test);

}  // namespace kerncheck
