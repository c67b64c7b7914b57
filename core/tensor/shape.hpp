#pragma once

// Shapes, strides and index arithmetic. Throughout kerncheck, an element's position is its index in
// row-major order.

#include <cstdint>
#include <string>
#include <vector>

namespace kerncheck {

/// The size of each axis, outermost first.
using Shape = std::vector<int64_t>;
/// The distance between neighbours along each axis, in elements.
using Strides = std::vector<int64_t>;

inline constexpr size_t kMaxRank = 8;

/// Saturates at INT64_MAX, so that an absurd shape can be measured and refused.
int64_t element_count(const Shape& shape);
Strides dense_strides(const Shape& shape);
/// The coordinates of the element at a row-major position.
std::vector<int64_t> coordinates(const Shape& shape, int64_t position);
/// Formats a list as "[2, 3]".
std::string bracketed(const std::vector<int64_t>& values);

/// A strided map from each element of `shape` to a position in a flat source: `offset` plus the sum
/// of coordinate times stride. It expresses transposes, slices and broadcasts.
struct IndexMap {
  Shape shape;
  Strides strides;
  int64_t offset = 0;

  /// The source position of every element, in row-major order.
  [[nodiscard]] std::vector<int64_t> positions() const;
  /// The source position of one element.
  [[nodiscard]] int64_t at(int64_t position) const {
    int64_t source = offset;
    for (size_t axis = shape.size(); axis-- > 1; position /= shape[axis]) {
      source += position % shape[axis] * strides[axis];
    }
    return shape.empty() ? source : source + position * strides[0];
  }
  /// The same map over as few axes as will do, which makes `at` quicker.
  [[nodiscard]] IndexMap merged() const;
};

/// Index arithmetic for a tensor seen as `count` rows that run along one axis. It converts between
/// a row-major position and a row's number with a place in that row.
struct Rows {
  int64_t count = 1, length = 1;
  int64_t step = 1;  ///< Between two elements of a row.

  Rows(Shape shape, size_t axis);
  Rows(int64_t rows, int64_t row_length, int64_t row_step)
      : count(rows), length(row_length), step(row_step) {}

  [[nodiscard]] Rows with_length(int64_t other) const { return {count, other, step}; }
  [[nodiscard]] int64_t at(int64_t row, int64_t i) const {
    return (row / step * length + i) * step + row % step;
  }
  [[nodiscard]] int64_t row_of(int64_t position) const {
    return position / (step * length) * step + position % step;
  }
  [[nodiscard]] int64_t place_of(int64_t position) const { return position / step % length; }
};

/// NumPy's rule. Throws InputError if the shapes do not broadcast.
Shape broadcast_shapes(const Shape& a, const Shape& b);
IndexMap broadcast_map(const Shape& from, const Shape& to);

}  // namespace kerncheck
