#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ops/slices.hpp"
#include "core/syntax.hpp"
#include "core/tensor.hpp"

namespace kerncheck {

/// Where a slice may stick out of its tensor.
enum class Edges : uint8_t { inside, end, both };
/// Whether a slice may overlap earlier ones: always, only those of its run of equal starts, or
/// never.
enum class Visits : uint8_t { any, runs, once };

/// What a target file says of a table of starts.
struct WalkRules {
  std::vector<Syntax> multiple_of;
  Edges edges = Edges::inside;
  std::optional<Visits> visits;
};

/// The slice schedules that a table may hold in one case.
struct Walk {
  Slicing slicing;
  Shape multiple_of;
  Edges edges = Edges::inside;
  Visits visits = Visits::any;

  [[nodiscard]] int64_t first_start(size_t axis) const;
  [[nodiscard]] int64_t last_start(size_t axis) const;
  /// The least distance between two slices that do not overlap.
  [[nodiscard]] int64_t pitch(size_t axis) const;

  /// Why no table at all is allowed, if none is.
  [[nodiscard]] std::optional<std::string> refuse() const;
  /// Makes a table an allowed one, and leaves one that already is. `refuse` must have no reason.
  void repair(Tensor& table) const;
};

}  // namespace kerncheck
