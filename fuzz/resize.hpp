#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "core/domain.hpp"

namespace kerncheck {

/// A layout in the terms of TensorSpec::strides_for.
struct Nesting {
  std::vector<size_t> order;
  std::vector<int64_t> padding;

  Nesting(const TensorSpec& spec, const Slice& slice);
};

/// What to keep when a case gets smaller.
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
