#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/tensor/shape.hpp"

namespace kerncheck {

/// A small heat map of where the wrong elements of an output lie, for the HTML report. The output's
/// last axis is spread over the columns, and its other axes together over the rows.
struct ErrorMap {
  static constexpr int64_t kMaxRows = 32, kMaxColumns = 64;

  Shape shape;
  std::vector<int64_t> wrong;  ///< How many in each cell, row by row. Empty if none is wrong.

  [[nodiscard]] int64_t width() const { return shape.empty() ? 1 : shape.back(); }
  [[nodiscard]] int64_t height() const { return element_count(shape) / width(); }
  [[nodiscard]] int64_t rows() const { return std::min(height(), kMaxRows); }
  [[nodiscard]] int64_t columns() const { return std::min(width(), kMaxColumns); }

  /// Counts the element at this row-major position of an output that has the shape `whole`.
  void mark(const Shape& whole, int64_t position);
  /// Throws InputError unless the counts fit the shape.
  void require_sound() const;
};

}  // namespace kerncheck
