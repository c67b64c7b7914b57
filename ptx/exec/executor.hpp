#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "core/results/outcome.hpp"
#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

/// Hands out the blocks of one launch to the cores that run it. The blocks of a cluster run
/// together, and count as one here.
class BlockQueue {
 public:
  /// Some neighbouring blocks, by their numbers.
  struct Share {
    int64_t first, end;
  };

  BlockQueue(int64_t blocks, int cores) : blocks_(blocks), cores_(cores) {}

  /// An empty share if none is left. Shares shrink towards the end, so that the cores end together.
  Share take() {
    const int64_t size =
        cores_ == 1 ? blocks_ : std::max<int64_t>((blocks_ - next_) / (4 * cores_), 1);
    const int64_t first = std::min(next_.fetch_add(size), blocks_);
    return {first, std::min(first + size, blocks_)};
  }
  /// Makes every core stop soon, with NeedsOneCore.
  void abandon() { is_abandoned_ = true; }
  [[nodiscard]] bool is_abandoned() const { return is_abandoned_; }

 private:
  int64_t blocks_, cores_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<bool> is_abandoned_ = false;
};

/// Runs launches of one kernel on the CPU, an instruction at a time for all 32 lanes of a warp. It
/// checks nothing itself, but tells its observers of each event. The kernel must outlive it.
class Executor {
 public:
  explicit Executor(const DecodedKernel& kernel);

  /// Runs `launch` on the memory of `device`. The outcome takes over each output buffer.
  ///
  /// A launch stalls when `step_limit` instructions go by and no block ends. Throws Unsupported if
  /// the launch reaches an instruction that was not decoded, or cannot go on and no observer
  /// objects.
  Outcome run(Device& device, const Launch& launch, std::span<Observer* const> observers,
              uint64_t step_limit);

  // The steps of `run`, for a caller that runs a launch more than once, or on several cores.

  void begin(Device& device, const Launch& launch, std::span<Observer* const> observers,
             uint64_t step_limit);
  /// As `begin`, for the launch that `leader` has begun.
  void follow(const Executor& leader, std::span<Observer* const> observers);
  /// Runs the blocks that `queue` gives, after LaunchMemory::start_run. Throws StopLaunch for a
  /// defect.
  void run_blocks(BlockQueue& queue);
  /// For a launch that has ended with no defect, and will not run again.
  Outcome take_outputs();
  [[nodiscard]] Outcome stopped_by(const StopLaunch& stop) const;

  /// The state that the latest launch left.
  [[nodiscard]] LaunchContext& context() { return context_; }
  [[nodiscard]] const LaunchContext& context() const { return context_; }

 private:
  /// What came of one round of a block's warps.
  struct Progress {
    bool moved = false;
    bool spins = false;  ///< A warp may be waiting for another block.
  };

  void fill_constant(Arg arg, uint64_t value);
  void start_cluster(int64_t number);
  void start_block(Block& block, const Dim3& index_in_grid);
  Progress run_round(Block& block);
  bool run_cluster_round(Block& first);
  void check_limits() const;

  LaunchContext context_;
  bool polls_;
  uint64_t step_limit_ = 0;
  Dim3 numbered_block_{};  // The size that the context's thread indices are for.
  std::chrono::steady_clock::time_point start_;
  std::vector<std::unique_ptr<Block>> blocks_;  // The resident ones come first, cluster by cluster.
  size_t resident_ = 0;
};

}  // namespace kerncheck::ptx
