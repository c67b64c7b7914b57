#pragma once

#include <span>
#include <string_view>

#include "core/walk.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// How the starts along one axis follow the grid, in multiples of what they must be multiples of.
struct Gait {
  int64_t stride = 1;
  int64_t offset = 0;
  int64_t stay = 1;  ///< Steps at each start.
  bool jumps = false;
};

/// A kind of slice schedule.
struct WalkPattern {
  std::string_view name;
  std::string_view catches;
  /// Gets the gait that goes tile by tile.
  void (*vary)(Gait& gait, Random& random);
};

std::span<const WalkPattern> all_walk_patterns();

/// Fills a table with an allowed schedule, and returns its pattern's name.
std::string_view draw_walk(const Walk& walk, Tensor& table, Random& random);

}  // namespace kerncheck
