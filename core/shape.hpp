#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kerncheck {

using Shape = std::vector<int64_t>;
using Strides = std::vector<int64_t>;

inline constexpr size_t kMaxRank = 8;

/// Saturates at INT64_MAX, so that an absurd shape can be measured and refused.
int64_t element_count(const Shape& shape);
Strides dense_strides(const Shape& shape);
/// The coordinates of the element at a row-major position.
std::vector<int64_t> coordinates(const Shape& shape, int64_t position);
/// "[2, 3]"
std::string bracketed(const std::vector<int64_t>& values);

/// Sends each element of `shape` to a position in some flat source.
struct IndexMap {
  Shape shape;
  Strides strides;
  int64_t offset = 0;

  /// The source position of every element, in row-major order.
  [[nodiscard]] std::vector<int64_t> positions() const;
};

/// NumPy's rule. Throws InputError if the shapes do not broadcast.
Shape broadcast_shapes(const Shape& a, const Shape& b);
IndexMap broadcast_map(const Shape& from, const Shape& to);

}  // namespace kerncheck
