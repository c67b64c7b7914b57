#pragma once

// Runs a graph in float64 with rounding simulated, for the second judge; see comparison.hpp.
//
// It uses the same rules as the intervals, under the `exact` contract, so every op that the oracle
// knows can be simulated. Each input, and each op's result, is rounded to a format's grid after
// that has been stretched by a random factor. So each run makes other errors, and yet, as in real
// rounding, equal values stay equal, order is kept, and a second rounding changes nothing. A long
// sum also gets the error of its f32 additions, which may truncate.

#include <set>

#include "core/results/outcome.hpp"
#include "core/spec/graph.hpp"
#include "oracle/noise/comparison.hpp"

namespace kerncheck {

/// Compares each of the `wanted` outputs with simulated runs of the graph. The runs depend on
/// nothing but the arguments. `memory` is as for Oracle.
NoiseComparisons compare_with_simulation(const Graph& graph, const Case& test,
                                         const Outputs& outputs,
                                         const std::set<std::string>& wanted,
                                         const Contract& contract, double memory);

}  // namespace kerncheck
