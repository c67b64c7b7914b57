#pragma once

#include <span>

#include "core/ops.hpp"

namespace kerncheck {

// Each constructor throws InputError where the shapes and attributes do not fit together.

/// [batch, channels, space...] with [filters, channels / groups, window...].
struct ConvShape {
  Shape space, window, result;
  std::vector<int64_t> stride, padding, dilation;  ///< The leading padding comes first.
  int64_t groups = 1;

  ConvShape(std::span<const Shape> inputs, const Attributes& attributes);
};

/// [batch..., queries, width] attending to [batch..., keys, width].
struct AttentionShape {
  Shape logits, result;
  int64_t queries = 1, keys = 1, width = 1, value_width = 1;
  /// From a position in the result's batch to the matrix that it uses.
  IndexMap query_of, key_of, value_of;

  AttentionShape(std::span<const Shape> inputs, const Attributes& attributes);
};

}  // namespace kerncheck
