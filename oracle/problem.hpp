#pragma once

#include "core/graph.hpp"
#include "core/outcome.hpp"

namespace kerncheck::oracle {

/// A case under a graph. With `outputs`, a discrete output or a scale that the spec reads again is
/// taken as the kernel gave it.
struct Problem {
  const Graph& graph;
  const Binding& binding;
  const Case& test;
  const Outputs* outputs = nullptr;
};

}  // namespace kerncheck::oracle
