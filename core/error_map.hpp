#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/shape.hpp"

namespace kerncheck {

/// Where the wrong elements of an output lie. Its last axis is spread over a few columns, and the
/// other axes together over a few rows.
struct ErrorMap {
  static constexpr int64_t kMaxRows = 32, kMaxColumns = 64;

  Shape shape;
  std::vector<int64_t> wrong;  ///< How many in each cell, row by row. Empty if none is wrong.

  [[nodiscard]] int64_t width() const { return shape.empty() ? 1 : shape.back(); }
  [[nodiscard]] int64_t height() const { return element_count(shape) / width(); }
  [[nodiscard]] int64_t rows() const { return std::min(height(), kMaxRows); }
  [[nodiscard]] int64_t columns() const { return std::min(width(), kMaxColumns); }

  void mark(const Shape& whole, int64_t position);
  /// Throws InputError unless the counts fit the shape.
  void require_sound() const;
};

}  // namespace kerncheck
