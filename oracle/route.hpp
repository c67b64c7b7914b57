#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/graph.hpp"
#include "oracle/contract.hpp"

namespace kerncheck::oracle {

/// An output that is an input's elements, rearranged. It must match bit for bit.
struct Copy {
  const Tensor* source;
  std::vector<int64_t> positions;
};

std::optional<Copy> as_copy(const Graph& graph, const Binding& binding, const Case& test,
                            const std::string& output);

/// The contract's terms for a computed output. Integers must be exact under any contract. Throws
/// Unsupported for an integer output that comes from floating-point arithmetic.
Arithmetic arithmetic_for(const Graph& graph, const Case& test, const std::string& output,
                          const Contract& contract);

}  // namespace kerncheck::oracle
