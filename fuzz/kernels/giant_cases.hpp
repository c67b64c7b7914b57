#pragma once

// How cases of production sizes are checked.
//
// A 32-bit offset wraps only in a tensor of billions of elements, which is too large to hold or to
// run. In a *giant* case, each input repeats a short list of values, and the executor computes a
// page of it when that is first used. Only a sample of the blocks runs (ptx/sampling/), and the
// oracle judges some of the elements that those wrote. A finding shrinks by bisecting each
// dimension, which ends at the size where the fault first shows.

#include "fuzz/kernels/output_checker.hpp"
#include "generators/giant.hpp"
#include "targets/target.hpp"

namespace kerncheck {

/// Makes, runs and shrinks the giant cases of one target.
class GiantCases {
 public:
  GiantCases(Target& target, OutputChecker& checker, Refusal refusal)
      : target_(target), checker_(checker), generator_(target.file().domain, std::move(refusal)) {}

  [[nodiscard]] const GiantGenerator& generator() const { return generator_; }
  /// Why the target cannot run giant cases. Empty if it can.
  [[nodiscard]] std::string why_none() const;
  /// Throws Unsupported if the case cannot be sampled.
  std::optional<Defect> check(const Case& test, GiantCoverage* coverage);
  /// What the latest case cost, in warp instructions.
  [[nodiscard]] uint64_t latest_steps() const { return latest_steps_; }
  /// The case with each dimension as small as `fails` allows.
  [[nodiscard]] Case shrink(Case test, const std::function<bool(const Case&)>& fails) const;

 private:
  Target& target_;
  OutputChecker& checker_;
  GiantGenerator generator_;
  uint64_t latest_steps_ = 0;
};

}  // namespace kerncheck
