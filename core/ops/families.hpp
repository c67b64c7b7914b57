#pragma once

// Shared by the files that define ops. Each `add_` function appends one family's definitions to the
// table that `all_ops` returns.

#include <span>
#include <vector>

#include "core/ops/op_def.hpp"

namespace kerncheck::ops {

/// The shapes of an op's inputs.
using Inputs = std::span<const Shape>;
using Kind = AttributeDef::Kind;
using Whole = OpDef::Whole;

void add_movement(std::vector<OpDef>& ops);
void add_arranging(std::vector<OpDef>& ops);
void add_arithmetic(std::vector<OpDef>& ops);
void add_indexing(std::vector<OpDef>& ops);
void add_slices(std::vector<OpDef>& ops);
void add_products(std::vector<OpDef>& ops);
void add_quantization(std::vector<OpDef>& ops);

inline Shape with_extent(Shape shape, size_t axis, int64_t extent) {
  shape[axis] = extent;
  return shape;
}
inline int64_t wrapped(int64_t place, int64_t extent) { return (place % extent + extent) % extent; }
void require_same_but_for(size_t axis, const Shape& a, const Shape& b);

/// The shape of a reduction along `axis`.
Shape reduction(Inputs inputs, const Attributes& attributes);

}  // namespace kerncheck::ops
