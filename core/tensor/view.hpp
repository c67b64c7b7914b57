#pragma once

// Describes how a tensor lies in memory, and finds the element at a memory offset.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/tensor/shape.hpp"

namespace kerncheck {

/// Where a tensor lies in its buffer, in elements. The buffer is aligned to kBufferAlignment.
struct Layout {
  int64_t start = 0;
  Strides strides;

  bool operator==(const Layout&) const = default;
};

inline constexpr int64_t kBufferAlignment = 256;

/// The inverse of a tensor's strides: it tells which element, if any, lies at an offset from the
/// first element. That separates accesses to the tensor from accesses to the gaps in it.
class View {
 public:
  /// Elements that follow each other both in memory and in row-major order.
  struct Run {
    int64_t offset;
    int64_t position;
    int64_t length;
  };

  View() = default;
  View(const Shape& shape, const Strides& strides);

  /// Offsets from the first element to just past the last. Saturates at INT64_MAX.
  [[nodiscard]] int64_t span() const { return span_; }
  /// Whether each stride steps past all the smaller ones reach. `run_at` requires this.
  [[nodiscard]] bool is_nested() const { return nested_; }
  /// The run that holds `offset`; nothing in a gap or outside the span.
  [[nodiscard]] std::optional<Run> run_at(int64_t offset) const;

 private:
  /// An axis that is not part of a run, with its stride in memory and in row-major order.
  struct Axis {
    int64_t stride;
    int64_t extent;
    int64_t dense_stride;
  };

  std::vector<Axis> outer_;  // Largest stride first.
  int64_t run_length_ = 1;
  int64_t span_ = 0;
  bool nested_ = true;
};

}  // namespace kerncheck
