#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

/// Proves that running blocks will never end, by finding that their state repeats. It looks only at
/// the registers that can reach a branch, so a loop that keeps adding to a sum is caught too.
/// Memory counts only if a branch may depend on it.
///
/// This is Brent's method: each state is compared with one saved state, which is renewed after
/// twice as many rounds each time.
class CycleFinder {
 public:
  using Blocks = std::span<const std::unique_ptr<Block>>;

  explicit CycleFinder(const DecodedKernel& kernel);

  /// Called after each round of the resident blocks.
  bool has_repeated(const LaunchContext& context, Blocks blocks);

 private:
  [[nodiscard]] uint64_t hash_of_warps(Blocks blocks) const;
  [[nodiscard]] uint64_t hash_of_memory(const LaunchContext& context, Blocks blocks) const;

  std::vector<Arg> deciding_;
  bool reads_memory_ = false, reads_clock_ = false;
  uint64_t rounds_ = 0, saved_warps_ = 0, saved_memory_ = 0;
};

}  // namespace kerncheck::ptx
