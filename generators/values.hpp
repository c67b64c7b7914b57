#pragma once

#include "core/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

inline constexpr size_t kWordsPerTensor = 4;

/// Gives a slice contents that its resolved spec allows. Unless those pick a regime of its
/// own, it takes `shared_regime`, so that tensors often come from the same one.
void draw_values(const TensorSpec& spec, Slice& slice, size_t shared_regime, Choices& choices);

/// The allowed value of the tensor's dtype that is closest to `value`.
double nearest_allowed(const TensorSpec& spec, double value);

}  // namespace kerncheck
