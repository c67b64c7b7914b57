#pragma once

#include <span>
#include <vector>

#include "ptx/device/launch.hpp"

namespace kerncheck::ptx {

/// The size of a tensor that a launch may use.
struct TensorExtent {
  int64_t elements;
  int element_bytes;
};

/// The numbers of the blocks that stand for a giant launch, the most telling first: the last and
/// the first, the other corners of the grid, those likely to lie where a tensor passes 2^31 or 2^32
/// elements or bytes, and a few at random.
std::vector<int64_t> sample_blocks(const Dim3& grid, std::span<const TensorExtent> tensors);

}  // namespace kerncheck::ptx
