#pragma once

// The geometry of `read_slices` and `write_slices`, which read or store one slice of a tensor at
// each step of a grid, at the starts that a table lists.

#include <array>
#include <string_view>

#include "core/ops/op_def.hpp"

namespace kerncheck {

/// Which steps a backend really stores when consecutive steps have the same start. kProfiles holds
/// the names that specs use, in the same order.
enum class PipelineProfile : uint8_t { every_visit, first_visit_and_last_step, first_visit };
inline constexpr std::array<std::string_view, 3> kProfiles{"sequential", "pallas-gpu",
                                                           "pallas-gpu-specialized"};

/// How a table of starts cuts up a tensor. A row of the table is one step's start along each sliced
/// axis, and may go on with its size along each.
struct Slicing {
  Shape grid;           ///< The steps, which are the table's rows.
  Shape extents, size;  ///< Of the tensor and of a whole slice, along the sliced axes.
  Shape rest;           ///< The axes that a slice takes whole.
  int64_t columns = 1;  ///< Entries in a row of the table.

  /// For the first two inputs of `read_slices` or `write_slices`. Throws InputError.
  Slicing(const Shape& tensor, const Shape& table, const Attributes& attributes);

  [[nodiscard]] size_t axes() const { return size.size(); }
  [[nodiscard]] bool has_sizes() const { return columns > std::ssize(size); }
  [[nodiscard]] int64_t steps() const { return element_count(grid); }
  /// The shape of all the slices together: the grid, then one whole slice.
  [[nodiscard]] Shape stacked() const;

  /// Calls `visit(place in a whole slice, place in the tensor)` for each part of a row's slice that
  /// lies within the tensor. Both count along the sliced axes alone.
  void for_each_place(const int64_t* row, const std::function<void(int64_t, int64_t)>& visit) const;
};

/// Whether the op's second input is a table of slice starts.
inline bool takes_slices(const OpDef& op) { return op.slice_access != OpDef::SliceAccess::none; }

}  // namespace kerncheck
