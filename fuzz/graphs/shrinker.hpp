#pragma once

#include <functional>

#include "fuzz/graphs/edits.hpp"
#include "fuzz/graphs/examiner.hpp"

namespace kerncheck {

/// Makes a failing graph smaller while it keeps its fault. Its effort is counted in compiles and in
/// elements, not in time.
class GraphShrinker {
 public:
  GraphShrinker(GraphExaminer& examiner, Case test, Fault fault, int64_t effort = 1);

  /// Enough to tell which ops are at fault.
  void remove_steps();
  /// Tries a reshape in place of other movement, so that a fault of all movement is one finding.
  void generalise();
  /// Shrinks shapes, options, spellings, dtypes, layouts and values as well, and confirms the
  /// result. Throws Unsupported if its script does not show it.
  Finding finish();

  [[nodiscard]] const Case& test() const { return best_; }
  [[nodiscard]] const Fault& fault() const { return fault_; }

 private:
  bool holds_for(const Case& candidate);
  bool attempt(const std::function<void(Case&)>& change, Crop crop = {});
  bool remove_step(size_t step);
  void lower_extents();
  void lower_extent(int64_t extent, const AxisFilter& filter);
  void drop_axes();
  void simplify_options(size_t step);
  void simplify_types();
  void simplify_values();
  [[nodiscard]] const std::vector<Step>& steps() const { return best_.program.steps; }

  GraphExaminer& examiner_;
  Case best_;
  Fault fault_;
  Outputs seen_;
  int64_t effort_;
  int64_t builds_;
};

}  // namespace kerncheck
