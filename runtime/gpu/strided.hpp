#pragma once

#include <cstdint>
#include <vector>

#include "ptx/checkers/footprint.hpp"

namespace kerncheck::runtime {

/// The elements of a tensor or a matrix in the virtual GPU's memory. No stride is negative.
struct Strided {
  uint64_t address = 0;  ///< Of the first element.
  int64_t element_bytes = 1;
  std::vector<int64_t> sizes, strides;  ///< In elements.

  /// From the first byte to just past the last.
  [[nodiscard]] uint64_t span() const;
  /// The bytes of the elements, if the first is at `first`.
  [[nodiscard]] ptx::ByteRanges bytes(uint64_t first) const;

  /// Calls `visit` with the offset of each element in row-major order, if the first is at `first`.
  template <class Visit>
  void for_each(uint64_t first, Visit&& visit, size_t axis = 0) const {
    if (axis == sizes.size()) return visit(first);
    for (int64_t i = 0; i < sizes[axis]; ++i)
      for_each(first + i * strides[axis] * element_bytes, visit, axis + 1);
  }
};

}  // namespace kerncheck::runtime
