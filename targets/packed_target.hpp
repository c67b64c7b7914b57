#pragma once

// A wrapper around any target whose code takes 4-bit tensors packed two to a byte. Cases and the
// oracle always hold one element to a byte.

#include <functional>

#include "targets/target.hpp"

namespace kerncheck {

/// Opens a target whose packed 4-bit tensors reach the kernel as bytes: two neighbours along the
/// last axis in each, the first in the low half. `open` gets the file as the kernel sees it.
std::unique_ptr<Target> open_packed(TargetFile file,
                                    const std::function<std::unique_ptr<Target>(TargetFile)>& open);

/// The bytes of a 4-bit tensor that has `shape`, one element to a byte.
Tensor unpacked(const Tensor& bytes, DType dtype, const Shape& shape);

}  // namespace kerncheck
