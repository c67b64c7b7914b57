#pragma once

// Works out how each node's elements are read, so that strips are cached only where that pays.

#include <vector>

#include "oracle/intervals/bound_graph.hpp"

namespace kerncheck::oracle {

/// How the rest of the graph reads the elements of one node.
enum class Reading : uint8_t {
  repeatedly,
  once,           ///< Each element once, in some order.
  once_in_order,  ///< Each element once, in row-major order.
};

/// For each node, given that the oracle reads the outputs in order.
std::vector<Reading> readings(const BoundGraph& bound);

}  // namespace kerncheck::oracle
