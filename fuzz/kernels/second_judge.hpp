#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "fuzz/kernels/output_checker.hpp"
#include "generators/cases.hpp"

namespace kerncheck {

/// Whether a case's inputs are like real data, so that it says how much a pass is worth. Inputs
/// that were not generated count as ordinary.
bool is_ordinary(const Case& test);

/// Whether SecondJudge has any use for a case: for its power, or for a second look.
bool suits_second_judge(const Case& test);

/// The outputs whose intervals, with these sensitivities, are so wide that a comparison with
/// simulated rounding would catch much smaller errors.
std::set<std::string> open_outputs(const Outputs& outputs,
                                   const std::map<std::string, double>& sensitivities);

/// Enters in `coverage` how small an error an ordinary case would have shown, by either judge.
void record_power(const Domain& domain, const Case& test,
                  const std::map<std::string, double>& sensitivities,
                  const NoiseComparisons& comparisons, Coverage& coverage);

/// Takes a second look at cases that passed only because their intervals were wide, by comparing
/// the kernel's error with simulated rounding (oracle/noise/comparison.hpp). It decides which cases
/// are worth that cost, and it reports a defect only if the kernel is as wrong on fresh inputs too.
class SecondJudge {
 public:
  SecondJudge(Target& target, OutputChecker& checker, const CaseGenerator& generator)
      : target_(target), checker_(checker), generator_(generator) {}

  /// Called for each new case of a search. It picks the first ordinary case in each class of sizes,
  /// and others while they take a small share of the work.
  bool wants(const Case& test);

  /// For an ordinary case that the target has just run, and that the checker has measured and
  /// passed. Adds its power to `coverage` if that is given. It may run the target again, with this
  /// `patience`.
  std::optional<Defect> check(const Case& test, const Outputs& outputs, int patience,
                              Coverage* coverage);

 private:
  bool fresh_inputs_agree(Case test, const std::string& output, int patience);

  Target& target_;
  OutputChecker& checker_;
  const CaseGenerator& generator_;
  std::set<std::pair<int, std::string_view>> classes_seen_;  // With the regime, if it is tame.
  double work_ = 0, spent_ = 0;                              // On all cases, and on those picked.
  std::map<std::string, bool> agreed_;                       // By output, sizes and layouts.
};

}  // namespace kerncheck
