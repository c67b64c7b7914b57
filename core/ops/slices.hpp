#pragma once

#include <array>
#include <string_view>

#include "core/ops.hpp"

namespace kerncheck {

/// Which steps of a run of equal starts a backend stores, in the order of kProfiles.
enum class Profile : uint8_t { every_visit, first_visit_and_last_step, first_visit };
inline constexpr std::array<std::string_view, 3> kProfiles{"sequential", "pallas-gpu",
                                                           "pallas-gpu-specialized"};

/// How a table of starts cuts up a tensor. A row of the table is one step's start along each sliced
/// axis, and may go on with its size along each.
struct Slicing {
  Shape grid;
  Shape extents, size;  ///< Of the tensor and of a whole slice, along the sliced axes.
  Shape rest;           ///< The axes that a slice takes whole.
  int64_t columns = 1;

  /// For the first two inputs of `read_slices` or `write_slices`. Throws InputError.
  Slicing(const Shape& tensor, const Shape& table, const Attributes& attributes);

  [[nodiscard]] size_t axes() const { return size.size(); }
  [[nodiscard]] bool has_sizes() const { return columns > std::ssize(size); }
  [[nodiscard]] int64_t steps() const { return element_count(grid); }
  /// All the slices, side by side.
  [[nodiscard]] Shape stacked() const;

  /// Calls `visit(place in a whole slice, place in the tensor)` for each part of a row's slice that
  /// lies within the tensor. Both count along the sliced axes alone.
  void for_each_place(const int64_t* row, const std::function<void(int64_t, int64_t)>& visit) const;
};

inline bool takes_slices(const OpDef& op) { return op.name.ends_with("_slices"); }

}  // namespace kerncheck
