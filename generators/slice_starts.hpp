#pragma once

// Generates tables of slice starts, in the orders that pipelined kernels tend to get wrong. Every
// table keeps its SliceStartRules.

#include <span>
#include <string_view>

#include "core/domain/slice_starts.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// How the start along one axis advances from step to step: `offset` plus `stride` times the step's
/// index. Both are in units of the axis's `multiple_of`.
struct AxisProgression {
  int64_t stride = 1;
  int64_t offset = 0;
  int64_t stay = 1;    ///< Steps at each start.
  bool jumps = false;  ///< Each new start is random, and `stride` is unused.
};

/// A named order of slices, such as "reversed" or "overlapping", with the faults that it catches.
struct SliceStartPattern {
  std::string_view name;
  std::string_view catches;
  /// Changes a progression that goes tile by tile into one of this pattern.
  void (*vary)(AxisProgression& progression, Random& random);
};

std::span<const SliceStartPattern> all_slice_start_patterns();

/// Fills a table with allowed starts, and returns the name of their pattern.
std::string_view draw_slice_starts(const SliceStartRules& start_rules, Tensor& table,
                                   Random& random);

}  // namespace kerncheck
