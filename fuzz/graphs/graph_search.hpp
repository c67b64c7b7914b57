#pragma once

#include <map>
#include <string>

#include "fuzz/graphs/graph_runner.hpp"
#include "fuzz/graphs/systematic_pass.hpp"
#include "fuzz/search/search.hpp"
#include "generators/graphs/steering.hpp"

namespace kerncheck {

/// The search over random programs, for a framework or a quantizer. Compiling a graph is costly, so
/// each graph is run on several inputs, and each input counts as one case. A framework gives no
/// coverage to follow; the draws favour ops and pairs of ops that have not been tried, and avoid
/// those that already have a finding.
class GraphSearch : public Search {
 public:
  GraphSearch(GraphRunner& runner, const SearchPlan& plan, const SearchListener& listener);

  [[nodiscard]] GraphRunner& runner() const { return runner_; }

  /// Starts to draw anew, with no regard to what was drawn before.
  void reseed(uint64_t seed);
  /// Draws one graph and runs it on at most `most_inputs` inputs.
  void try_random_graph(SuiteCell* cell = nullptr, int64_t most_inputs = INT64_MAX);
  /// Runs a graph on its own input, and then on new ones up to `inputs` in all. Returns whether
  /// each was judged, and right.
  bool try_graph(Case test, int64_t inputs, SuiteCell* cell = nullptr);

 private:
  /// How often a defect's standalone script has failed to show it, and what it said.
  struct FailedConfirmations {
    int count = 0;
    std::string reason;
  };

  CaseResult run_case(const Case& test) override;
  void explore() override;
  void before_end() override;

  void try_in_its_modes(Case test, int64_t inputs, SuiteCell* cell);
  void investigate(const Case& test, const GraphCaseResult& checked);
  void mark_untrue(const Program& program, const GraphDefect& fault);
  void steer_around(const Program& program, const GraphDefect& fault);

  GraphRunner& runner_;
  const GraphCapabilities& capabilities_;
  Random random_;
  Steering steering_;
  GraphCoverage& coverage_;
  std::optional<SystematicPass> pass_;
  std::map<std::string, FailedConfirmations> unconfirmed_;  // By signature.
};

/// Runs the conformance suite of a graph target: each op alone on each dtype, where values are
/// judged, and then a fixed set of random graphs.
void run_graph_suite(GraphSearch& search);

}  // namespace kerncheck
