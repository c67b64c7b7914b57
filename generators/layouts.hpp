#pragma once

// Generates how a tensor lies in memory: misaligned starts, and padded, permuted or huge strides,
// as far as its TensorSpec allows them.

#include <vector>

#include "core/domain/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// Where a tensor starts in its buffer. Draws one word.
int64_t draw_start(const TensorSpec& spec, Choices& choices);

/// Strides to try in turn, since the kernel's parameters may be too narrow for the first. None
/// means the plainest strides. Draws two words.
std::vector<Strides> draw_strides(const TensorSpec& spec, const Shape& shape, Choices& choices);

/// In all but about one case in eight, aligns every tensor to 16 bytes if the first is aligned, and
/// otherwise none that may be unaligned.
void make_starts_alike(const Domain& domain, Case& test);

}  // namespace kerncheck
