#pragma once

// Checks an output in strips first, so that only the doubtful elements are checked one by one.

#include <functional>

#include "oracle/intervals/node_values.hpp"
#include "oracle/judge/output_verdict.hpp"

namespace kerncheck::oracle {

/// Adds to `verdict` each element of `got` that lies well inside its range, and calls `judge` for
/// each other element, all in row-major order. With `exact`, which is the same node under the exact
/// contract, it also measures the elements that it adds.
void screen_output(NodeValues<Strip>& ranges, NodeValues<Strip>* exact, const Tensor& got,
                   OutputVerdict& verdict, const std::function<void(int64_t position)>& judge);

}  // namespace kerncheck::oracle
