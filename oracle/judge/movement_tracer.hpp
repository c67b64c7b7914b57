#pragma once

#include <vector>

#include "core/results/acceptance.hpp"
#include "oracle/intervals/bound_graph.hpp"

namespace kerncheck::oracle {

/// Traces an output element back through data-movement ops to the input elements that it may be a
/// copy of, so that the oracle can compare them bit for bit.
class MovementTracer {
 public:
  /// One element of an input tensor.
  struct Source {
    const Tensor* tensor;
    int64_t position;
  };

  /// Whether a node holds nothing but elements of inputs of this dtype, at places that inputs give.
  static bool only_moves(const BoundGraph& bound, size_t node, DType dtype);

  /// Requires that `only_moves` holds for the node.
  MovementTracer(const BoundGraph& bound, size_t node);
  MovementTracer(const MovementTracer&) = delete;
  MovementTracer& operator=(const MovementTracer&) = delete;
  ~MovementTracer() = default;

  /// Empty if an index is out of bounds. It stays valid until the next call.
  const std::vector<Source>& sources(int64_t position);

  /// What an element of `got` had to be, and whether it is that. Unless it `keeps_bits`, a zero may
  /// stand for either zero or a subnormal.
  std::pair<Acceptance, bool> check(const Tensor& got, int64_t position, bool keeps_bits);

 private:
  bool follow(size_t node, int64_t position, std::vector<Source>& found) const;

  BoundGraph bound_;
  size_t node_;
  std::vector<IndexMap> maps_;
  std::vector<Picker> pickers_;
  std::vector<Source> found_;
};

}  // namespace kerncheck::oracle
