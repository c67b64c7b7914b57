#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuzz/assessor.hpp"
#include "targets/python/graph_target.hpp"

namespace kerncheck {

/// A defect in a graph, with where to see it.
struct Fault {
  Defect defect;
  python::Evidence evidence;
  std::string path;
};

/// What one run of a program showed.
struct Examination {
  std::vector<Fault> faults;
  std::string refusal;
  std::string doubt;     ///< Why it showed nothing either way, if so.
  bool is_wide = false;  ///< A result's intervals say little.
  Outputs outputs;
};

/// A graph target with its oracles.
class GraphExaminer {
 public:
  GraphExaminer(GraphSubject subject, const Setup& setup);

  [[nodiscard]] python::GraphTarget& target() { return target_; }
  [[nodiscard]] const Repertoire& repertoire() const { return target_.repertoire(); }
  [[nodiscard]] Speller speller();
  [[nodiscard]] TargetResult blank_result() const;

  /// Adds what it checked to `coverage`, if that is given.
  Examination examine(const Case& test, GraphCoverage* coverage = nullptr);
  /// Enters an examined case in a cell of the suite.
  void grade(const Case& test, const Examination& examination, Cell& cell) const;
  /// With its script, which is run. Throws Unsupported if that does not show the fault.
  Finding confirm(const Case& test, const Fault& fault);

 private:
  /// Nothing if the step or an operand that it was seen to get has a wrong shape or dtype.
  [[nodiscard]] std::optional<Judgement> judge_step(const Case& test, const Outputs& outputs,
                                                    size_t step, const Contract& contract) const;
  void judge_values(const Case& test, const python::GraphOutcome& outcome, size_t step,
                    Examination& examination, GraphCoverage* coverage) const;
  void judge_tags(const Case& test, const python::GraphOutcome& outcome, Examination& examination,
                  GraphCoverage* coverage) const;

  Setup setup_;
  const Contract& contract_;
  python::GraphTarget target_;
};

}  // namespace kerncheck
