#pragma once

#include <span>
#include <vector>

#include "core/ops.hpp"

namespace kerncheck::ops {

using Inputs = std::span<const Shape>;
using Kind = AttributeDef::Kind;
using Whole = OpDef::Whole;

void add_movement(std::vector<OpDef>& ops);
void add_arithmetic(std::vector<OpDef>& ops);
void add_indexing(std::vector<OpDef>& ops);
void add_products(std::vector<OpDef>& ops);
void add_quantization(std::vector<OpDef>& ops);

/// The shape of a reduction along `axis`.
Shape reduction(Inputs inputs, const Attributes& attributes);

}  // namespace kerncheck::ops
