#pragma once

// A test case as a plain value, which can be saved, compared and replayed without the generators.

#include <cstdint>
#include <map>
#include <string>

#include "core/graphs/program.hpp"
#include "core/tensor/tensor.hpp"
#include "core/tensor/view.hpp"

namespace kerncheck {

/// The value of each named dimension, such as rows=1 and cols=33.
using Dims = std::map<std::string, int64_t, std::less<>>;

/// A tensor as a kernel receives it: the elements, and where they lie in a buffer. A tensor that
/// the kernel only writes has a shape but no contents.
struct TensorSlice {
  Tensor tensor;
  Layout layout;
  std::string regime;  ///< The Regime that generated the values; for display only.

  [[nodiscard]] View view() const { return {tensor.shape, layout.strides}; }
  [[nodiscard]] bool is_dense() const { return layout.strides == dense_strides(tensor.shape); }
  /// Whether an offset into it, in bytes, can pass the range of a signed 32-bit integer.
  [[nodiscard]] bool is_vast() const {
    return view().span() > (int64_t{1} << 31) / info(tensor.dtype).bytes();
  }

  /// Whether some axis has a stride of 0, so that all its elements share their memory.
  [[nodiscard]] bool is_expanded() const;
  /// Makes the contents agree with such strides, by repeating the first element along those axes.
  void repeat_expanded();

  bool operator==(const TensorSlice&) const = default;
};

/// One test case: everything that one run of the target depends on.
struct Case {
  Dims dims;
  std::map<std::string, TensorSlice, std::less<>> tensors;
  Program program;  ///< Only for a target that runs graphs.
  /// The seed for the order in which the CPU executor runs warps and completes asynchronous copies.
  /// Zero gives the plainest order.
  uint64_t schedule = 0;
  /// Picks among the ways in which the code may run, such as an autotuner's configurations.
  uint64_t variant = 0;
  /// It is too large to run whole, so only a sample of its blocks runs.
  /// fuzz/kernels/giant_cases.hpp explains that.
  bool is_giant = false;

  /// The regime that reports file this case under: that of the largest input, preferring inputs
  /// that are not all zeros.
  [[nodiscard]] std::string regime() const;

  bool operator==(const Case&) const = default;
};

/// What the case's tensors would take on a GPU, in bytes.
double memory_of(const Case& test);

/// Formats dimensions as "rows=1, cols=33".
std::string describe(const Dims& dims);

}  // namespace kerncheck
