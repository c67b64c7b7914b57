#pragma once

#include "core/domain.hpp"

namespace kerncheck {

/// A saved case as a target with this domain is to get it. Throws InputError if its dimensions and
/// tensors are others.
Case adopted(const Domain& domain, Case test);

}  // namespace kerncheck
