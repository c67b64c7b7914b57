#pragma once

#include "fuzz/search.hpp"

namespace kerncheck {

// Each offers choices until the search ends.

/// Mutates choices under the target's coverage and comparison hints.
void run_libfuzzer(Search& search);
/// Generates choices blindly, and shrinks those that fail before the case itself is shrunk.
void run_rapidcheck(Search& search);
/// The simplest case, and then choices that depend on nothing but the seed.
void run_suite(Search& search);
/// The same, taking the regimes in turn.
void run_regimes(Search& search);

}  // namespace kerncheck
