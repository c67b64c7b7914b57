#pragma once

#include <vector>

#include "core/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// Where a tensor starts in its buffer. Draws one word.
int64_t draw_start(const TensorSpec& spec, Choices& choices);

/// Strides to try in turn, since the kernel's parameters may be too narrow for the first. None
/// means the plainest strides. Draws two words.
std::vector<Strides> draw_strides(const TensorSpec& spec, const Shape& shape, Choices& choices);

}  // namespace kerncheck
