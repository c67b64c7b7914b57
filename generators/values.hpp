#pragma once

// Generates the contents of one input tensor, within what its TensorSpec allows.

#include "core/domain/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

inline constexpr size_t kWordsPerTensor = 4;

/// Fills a tensor from kWordsPerTensor words; `spec` must come from Domain::resolved. The values
/// follow `shared_regime` unless the first word picks another, so a case's tensors often share one.
void draw_values(const TensorSpec& spec, TensorSlice& slice, size_t shared_regime,
                 Choices& choices);

/// The allowed value of the tensor's dtype that is closest to `value`.
double nearest_allowed(const TensorSpec& spec, double value);

}  // namespace kerncheck
