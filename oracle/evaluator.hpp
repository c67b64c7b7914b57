#pragma once

#include <vector>

#include "core/graph.hpp"
#include "oracle/range.hpp"

namespace kerncheck::oracle {

/// The range of each element of one node, before any rounding to an output's dtype. N is Ball,
/// which may throw Undecided, or Big.
template <class N>
std::vector<Range<N>> evaluate(const Graph& graph, const Binding& binding, const Case& test,
                               size_t node, const Arithmetic& rules);

}  // namespace kerncheck::oracle
