#pragma once

// The rules for a table of slice starts: an integer tensor that tells a kernel where the slice of
// each step begins. `read_slices` and `write_slices` take such a table; see Slicing.

#include <optional>
#include <string>
#include <vector>

#include "core/ops/slices.hpp"
#include "core/spec/syntax.hpp"
#include "core/tensor/tensor.hpp"

namespace kerncheck {

/// Where a slice may stick out of its tensor: nowhere, past the end of an axis, or past either end.
enum class Edges : uint8_t { inside, end, both };
/// Whether a slice may overlap earlier ones: freely, only within a run of consecutive steps that
/// have the same start, or never.
enum class Visits : uint8_t { any, runs, once };

/// The `slices` entry of a tensor in a target file, before its formulas are evaluated for a case.
struct SliceStartSpec {
  std::vector<SyntaxNode> multiple_of;
  Edges edges = Edges::inside;
  std::optional<Visits> visits;
};

/// Which tables of starts are allowed for one case's sizes. It can turn any table into an allowed
/// one.
struct SliceStartRules {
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
  /// Changes a table into an allowed one, and leaves an allowed one as it is. Call this only if
  /// `refuse` gives no reason.
  void repair(Tensor& table) const;
};

}  // namespace kerncheck
