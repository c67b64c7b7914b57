#pragma once

// Decides which kind of check each output gets. Route, in core/ops/op_def.hpp, lists the kinds.

#include <string>

#include "oracle/intervals/bound_graph.hpp"

namespace kerncheck::oracle {

/// The route's name in reports.
const char* name_of(Route route);

/// An output that only moves inputs of its own dtype is a `copy`. Any other output takes the route
/// of the last op that does more than rearrange, with `integer` in place of `interval` if the
/// output's dtype is no float.
Route route_of(const BoundGraph& bound, const std::string& output);

}  // namespace kerncheck::oracle
