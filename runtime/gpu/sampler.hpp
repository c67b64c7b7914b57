#pragma once

// How a launcher runs a giant case.
//
// Each launch runs only a sample of its blocks. What the others would have written stays undefined,
// and so does all that later launches compute from it. So any defined result is a true one. Memory
// that held values before such a launch, and that the launch may have changed, is *stale*. Later
// launches find it undefined, and nothing else may use it again.

#include <set>

#include "ptx/sampling/sampled_executor.hpp"
#include "runtime/gpu/memory.hpp"

namespace kerncheck::runtime {

/// Runs the launches of one giant case.
class Sampler {
 public:
  explicit Sampler(Memory& memory) : memory_(memory) {}

  /// Returns the defect, if any. Throws Unsupported if the launch cannot be sampled.
  std::optional<Defect> run(const ptx::DecodedKernel& kernel, ptx::Launch launch,
                            ptx::Footprints& footprints);
  /// The offsets of some defined elements that a launch left in the allocation.
  [[nodiscard]] std::vector<uint64_t> results_in(const ptx::Allocation& allocation,
                                                 int width) const;

  SampledOutcome totals;  ///< Of all launches so far, with no defect and no outputs.

 private:
  [[nodiscard]] std::set<ptx::Allocation*> arguments_of(const ptx::Launch& launch) const;

  Memory& memory_;
  std::map<uint64_t, ptx::ByteRanges> stored_;  // By allocation.
};

}  // namespace kerncheck::runtime
