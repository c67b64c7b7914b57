#pragma once

// Why a sample of a launch's blocks raises no false alarm.
//
// A GPU may run any blocks first, so a stray access by the sampled ones is a real fault. Blocks
// that share no atomic or volatile access cannot rely on each other without a race, so what they
// store is final, and can be judged. If they do share one, only stray accesses count. A block that
// takes long may be waiting for another, or looping over a whole tensor, so it is given up and is
// no hang.

#include "ptx/checkers/checked_executor.hpp"
#include "ptx/checkers/footprint.hpp"
#include "ptx/sampling/overflow_tracker.hpp"

namespace kerncheck::ptx {

/// The offsets of some elements in `ranges`, spread evenly, with the first and the last.
std::vector<uint64_t> spread_over(const ByteRanges& ranges, int width);

/// Runs a few blocks of giant launches of one kernel, with every checker on.
class SampledExecutor {
 public:
  explicit SampledExecutor(DecodedKernel kernel);
  SampledExecutor(const SampledExecutor&) = delete;
  SampledExecutor& operator=(const SampledExecutor&) = delete;
  ~SampledExecutor() = default;

  /// Runs `launch.sample`, which must be set. Throws Unsupported if the kernel cannot be sampled at
  /// this size.
  SampledOutcome run(Device& device, Launch& launch);
  /// A line that stored to an output in the latest run.
  [[nodiscard]] Site writer_of(const Device& device, std::string_view output) const;

  /// What the latest run accessed.
  [[nodiscard]] const Footprints& footprints() const { return footprints_; }
  /// Whether what the sampled blocks stored there is what the whole launch would leave.
  [[nodiscard]] bool is_final(const Footprint& footprint) const {
    return !blocks_depend_ && footprint.bytes[Footprint::kStoredStrongly].empty();
  }

 private:
  class Budget;

  [[nodiscard]] bool stands(const Defect& defect) const;
  void read_output(const LaunchContext& context, const Region& region,
                   SampledOutcome& outcome) const;

  DecodedKernel kernel_;
  bool blocks_depend_ = false;
  std::optional<CheckedExecutor> executor_;
  OverflowTracker* tracker_ = nullptr;
  FootprintRecorder* recorder_ = nullptr;
  Budget* budget_ = nullptr;
  Footprints footprints_;
};

}  // namespace kerncheck::ptx
