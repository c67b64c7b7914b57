#pragma once

#include <chrono>

#include "fuzz/campaign.hpp"
#include "fuzz/graphs/examiner.hpp"
#include "generators/graphs/steering.hpp"

namespace kerncheck {

/// Runs the graphs that it is given, and turns their faults into findings.
class Inquiry {
 public:
  Inquiry(GraphExaminer& examiner, const Plan& plan, const Listener& listener);

  /// Whether the plan has ended. It also reports progress.
  bool is_over();
  /// Starts to draw anew, with no regard to what was drawn before.
  void reseed(uint64_t seed);
  /// Draws one graph and tries it, on at most `most` inputs.
  void try_random_graph(Cell* cell = nullptr, int64_t most = INT64_MAX);
  /// The first input is the case's own. Returns whether each was judged, and right.
  bool try_graph(Case test, int64_t inputs, Cell* cell = nullptr);
  void run_earlier(const Finding& finding);
  Cell& cell(const std::string& name) { return result_.coverage.suite[name]; }
  void add_doubt(const std::string& doubt) { result_.add_doubt(doubt); }
  TargetResult conclude();

 private:
  using Clock = std::chrono::steady_clock;

  void investigate(const Case& test, const Examination& examination);
  void keep(Finding finding);
  void mark_untrue(const Program& program, const Fault& fault);
  void steer_around(const Program& program, const Fault& fault);

  GraphExaminer& examiner_;
  const Repertoire& repertoire_;
  const Plan& plan_;
  const Listener& listener_;
  Random random_;
  Steering steering_;
  TargetResult result_;
  GraphCoverage& coverage_;
  std::set<std::string> known_;
  std::map<std::string, std::pair<int, std::string>> unconfirmed_;  // How often, and why.
  Clock::time_point start_ = Clock::now();
  double shown_ = 0;
  int64_t free_cases_ = 0;  // They do not count against the plan's runs.
  bool has_failed_fast_ = false;
};

}  // namespace kerncheck
