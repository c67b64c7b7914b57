#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuzz/case_runner.hpp"
#include "targets/graphs/graph_target.hpp"

namespace kerncheck {

/// A defect in a graph, with what a standalone script must look at to see it.
struct GraphDefect {
  Defect defect;
  DefectEvidence evidence;
  std::string path;  ///< For a tag: the ops from its source to the first one at fault.
};

/// What the oracles made of one run of one graph. The case passed if `faults`, `refusal` and
/// `doubt` are all empty.
struct GraphCaseResult {
  std::vector<GraphDefect> faults;
  std::string refusal;   ///< Why the framework would not run the graph, if so.
  std::string doubt;     ///< Why the run showed nothing either way, if so.
  bool is_wide = false;  ///< The intervals of some result were too wide to say much.
  Outputs outputs;
};

/// Runs graphs on a framework or a quantizer, and judges what comes back: values by their
/// acceptance intervals, and quantization tags by where each element came from.
class GraphRunner : public CaseRunner {
 public:
  /// Throws InputError if the framework or the propagator cannot be loaded.
  GraphRunner(GraphTargetSpec spec, const TargetOptions& options);

  [[nodiscard]] TargetResult blank_result() const override;
  std::unique_ptr<Search> make_search(const SearchPlan& plan,
                                      const SearchListener& listener) override;
  /// The framework is in a worker already. Staying here lets an interrupted search finish
  /// confirming the finding in hand, which has no script until then.
  [[nodiscard]] bool searches_in_child() const override { return false; }
  /// Takes this target's own spellings and mode where it lacks the saved ones.
  Case adapt(Case test) override;
  /// Every graph that `adapt` returns is allowed.
  [[nodiscard]] std::optional<std::string> refuse(const Case& /*test*/) const override {
    return std::nullopt;
  }
  std::optional<Finding> reproduce(const Finding& saved, const Case& test, int shrink_effort,
                                   TargetResult& result) override;
  /// The script was written, and tried, when the finding was confirmed.
  std::string standalone_program(const Finding& finding,
                                 const std::filesystem::path& /*path*/) override {
    return finding.script;
  }
  void add_target_coverage(TargetResult& result) const override;

  [[nodiscard]] const GraphCapabilities& capabilities() const { return target_.capabilities(); }
  /// Asks the framework how it can write a step.
  [[nodiscard]] SpellingLookup spellings_for();

  /// Runs and judges one case. Adds what it checked to `coverage`, if that is given.
  GraphCaseResult check(const Case& test, GraphCoverage* coverage = nullptr);
  /// Records a checked case in a cell of the suite.
  void grade(const Case& test, const GraphCaseResult& checked, SuiteCell& cell) const;
  /// Writes a standalone script for the defect, runs it, and returns the finding. Throws
  /// Unsupported if the script does not show the defect.
  Finding confirm(const Case& test, const GraphDefect& fault);

 private:
  /// Nothing if the step, or an operand that it was seen to get, has a wrong shape or dtype.
  [[nodiscard]] std::optional<Judgement> judge_step(const Case& test, const Outputs& outputs,
                                                    size_t step, const Contract& contract) const;
  void judge_values(const Case& test, const GraphOutcome& outcome, size_t step,
                    GraphCaseResult& checked, GraphCoverage* coverage) const;
  void judge_gradients(const Case& test, const GraphOutcome& outcome, GraphCaseResult& checked,
                       GraphCoverage* coverage) const;
  void judge_tags(const Case& test, const GraphOutcome& outcome, GraphCaseResult& checked,
                  GraphCoverage* coverage) const;

  const Contract& contract_;
  GraphTarget target_;
  std::set<uint64_t> python_inputs_;
};

}  // namespace kerncheck
