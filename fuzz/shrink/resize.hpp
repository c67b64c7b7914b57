#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "core/domain/domain.hpp"

namespace kerncheck {

/// A tensor's strides, restated as the order of its axes in memory and the padding after each step
/// along them. In that form a layout can be carried over to other sizes; see
/// TensorSpec::strides_for.
struct AxisNesting {
  std::vector<size_t> order;
  std::vector<int64_t> padding;

  AxisNesting(const TensorSpec& spec, const TensorSlice& slice);
};

/// Says which elements, and which property of the strides, to keep when a dimension is made
/// smaller. The shrinker tries several, since the failure may depend on any of them.
struct Crop {
  enum class Strided : uint8_t { keep_padding, keep_strides, keep_span };

  /// Along an axis that shrinks, the elements removed are the ones from here on. The default
  /// removes them from the end.
  int64_t from = std::numeric_limits<int64_t>::max();
  Strided strided = Strided::keep_padding;
};

/// `test` with other dimensions, and as much of its layouts and contents as still fits.
Case resized(const Domain& domain, const Case& test, const Dims& dims, Crop crop);

}  // namespace kerncheck
