#pragma once

#include <functional>

#include "fuzz/graphs/edits.hpp"
#include "fuzz/graphs/graph_runner.hpp"
#include "fuzz/shrink/minimizer.hpp"

namespace kerncheck {

/// Makes a failing graph smaller while it keeps its fault. It works in three stages, so that a
/// search can stop early once the fault turns out to be one that it knows. Its effort is counted in
/// compiles and in elements, not in time.
class GraphShrinker {
 public:
  GraphShrinker(GraphRunner& runner, Case test, GraphDefect fault, int64_t effort = 1);
  GraphShrinker(const GraphShrinker&) = delete;
  GraphShrinker& operator=(const GraphShrinker&) = delete;
  ~GraphShrinker() = default;

  /// Removes every step that the fault does not need, which tells the ops at fault.
  void remove_steps();
  /// Tries a reshape in place of other movement, so that a fault of all movement is one finding.
  void generalise();
  /// Shrinks shapes, options, spellings, dtypes, layouts and values as well, and confirms the
  /// result. Throws Unsupported if its script does not show it.
  Finding finish();

  [[nodiscard]] const Case& best() const { return minimizer_.best(); }
  [[nodiscard]] const GraphDefect& fault() const { return fault_; }

 private:
  bool has_same_fault(const Case& candidate);
  bool attempt(const std::function<void(Case&)>& change, Crop crop = {});
  bool remove_step(size_t step);
  void lower_extents();
  void lower_extent(int64_t extent, const AxisFilter& filter);
  void drop_axes();
  void simplify_options(size_t step);
  void simplify_types();
  void simplify_values();
  [[nodiscard]] const std::vector<Step>& steps() const { return best().program.steps; }

  GraphRunner& runner_;
  Minimizer minimizer_;
  GraphDefect fault_;
  Outputs seen_;  // The value of each step, for a leaf that is to replace it.
  int64_t effort_;
  int64_t builds_;  // How many more compiles it may spend.
};

}  // namespace kerncheck
