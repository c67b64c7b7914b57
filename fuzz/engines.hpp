#pragma once

#include "fuzz/search.hpp"

namespace kerncheck {

// Each offers choices until the search ends.

/// Mutates choices under the target's coverage and comparison hints.
void run_libfuzzer(Search& search);
/// Generates choices blindly, and shrinks those that fail before the case itself is shrunk.
void run_rapidcheck(Search& search);
/// The named cases, which depend on nothing but the target file.
void run_suite(Search& search);
/// Choices that depend on nothing but the seed, and take the regimes in turn.
void run_regimes(Search& search);

}  // namespace kerncheck
