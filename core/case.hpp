#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/program.hpp"
#include "core/tensor.hpp"
#include "core/view.hpp"

namespace kerncheck {

using Dims = std::map<std::string, int64_t, std::less<>>;

/// A tensor as a kernel receives it. A pure output has a shape but no contents.
struct Slice {
  Tensor tensor;
  Layout layout;
  std::string regime;  ///< What produced the values; for display only.

  [[nodiscard]] View view() const { return {tensor.shape, layout.strides}; }
  [[nodiscard]] bool is_dense() const { return layout.strides == dense_strides(tensor.shape); }
  /// Whether an offset into it, in bytes, can pass the range of a signed 32-bit integer.
  [[nodiscard]] bool is_vast() const {
    return view().span() > (int64_t{1} << 31) / info(tensor.dtype).bytes();
  }

  bool operator==(const Slice&) const = default;
};

/// Everything that one launch depends on, as a plain value.
struct Case {
  Dims dims;
  std::map<std::string, Slice, std::less<>> tensors;
  Program program;  ///< Only for a target that runs graphs.
  /// Seeds the order in which the executor runs warps and ends copies. Zero is the plainest.
  uint64_t schedule = 0;

  /// That of the largest input that is not all zeros.
  [[nodiscard]] std::string regime() const;

  bool operator==(const Case&) const = default;
};

/// "rows=1, cols=33"
std::string describe(const Dims& dims);

}  // namespace kerncheck
