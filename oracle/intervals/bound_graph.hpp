#pragma once

#include "core/results/outcome.hpp"
#include "core/spec/graph.hpp"

namespace kerncheck::oracle {

/// A graph together with one case and the shapes that the case gives its nodes. It owns none of
/// them. If `outputs` is set and the spec reads an integer output, a code or a scale again, the
/// oracle goes on from the value that the kernel returned.
struct BoundGraph {
  const Graph& graph;
  const ShapeBinding& binding;
  const Case& test;
  const Outputs* outputs = nullptr;
};

}  // namespace kerncheck::oracle
