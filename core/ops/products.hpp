#pragma once

// The sizes of convolutions and of attention, shared by the ops' definitions and the oracle's
// rules. Each constructor throws InputError if the shapes and attributes do not fit together.

#include <span>

#include "core/ops/op_def.hpp"

namespace kerncheck {

/// The sizes of a convolution of [batch, channels, space...] with filters of [filters, channels /
/// groups, window...].
struct ConvShape {
  Shape space, window, result;
  std::vector<int64_t> stride, padding, dilation;  ///< The leading padding comes first.
  int64_t groups = 1;

  ConvShape(std::span<const Shape> inputs, const Attributes& attributes);
};

/// The sizes of attention from [batch..., queries, width] to [batch..., keys, width]. Several query
/// heads may share one head of keys and values.
struct AttentionShape {
  Shape logits, result;
  int64_t queries = 1, keys = 1, width = 1, value_width = 1;
  /// From a position in the result's batch to the matrix that it uses.
  IndexMap query_of, key_of, value_of;

  AttentionShape(std::span<const Shape> inputs, const Attributes& attributes);
};

}  // namespace kerncheck
