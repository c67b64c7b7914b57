#pragma once

// How a launch is spread over cores.
//
// Every launch starts on one core. If its first blocks show that it is large, it is undone, and all
// cores take blocks from one queue, each with checkers of its own. That is only a guess that the
// blocks have nothing to do with each other, and Claims tests the guess at each access. If it
// fails, or if any core meets a defect or a race, the launch is undone again and runs on one core.
// So every result is the one that one core gives.
//
// A launch stays on one core if its kernel uses atomics or volatile accesses on global memory, if
// its schedule is not the plain one, or if it guides a search, which uses cores through `--jobs`.

#include <deque>
#include <functional>

#include "core/results/coverage.hpp"
#include "core/util/cores.hpp"
#include "ptx/checkers/last_writers.hpp"
#include "ptx/checkers/race/race_detector.hpp"
#include "ptx/exec/executor.hpp"

namespace kerncheck::ptx {

/// Runs launches of one kernel with every checker on, and returns the first defect of each. This is
/// the usual way into ptx/. The kernel must outlive it.
class CheckedExecutor {
 public:
  using Review = std::function<void(const Outcome&, LaunchContext&)>;
  using MakeObserver = std::function<std::unique_ptr<Observer>()>;

  explicit CheckedExecutor(const DecodedKernel& kernel, int cores = usable_cores());

  /// As Executor::run. The launch may run several times, and the device keeps the effects of the
  /// last run alone.
  /// `review` is called at the end, while the launch's memory can still be read as it was, or
  /// undone.
  Outcome run(Device& device, const Launch& launch, uint64_t step_limit, const Review& review = {});

  [[nodiscard]] const LastWriters& writers() const { return writers_; }
  [[nodiscard]] const RaceDetector& races() const { return cores_[0].races; }
  /// How many cores the latest launch ended on.
  [[nodiscard]] int cores_used() const { return cores_used_; }
  /// Adds the lines that have code, and marks those that have run.
  void add_lines(SourceLines& lines) const;
  /// From now on, launches report what they covered into `feedback`.
  void guide(CoverageFeedback& feedback);
  /// Gives each core one more observer. They are made in the order of the cores, when those are
  /// first used.
  void watch(MakeObserver make);

 private:
  /// An executor with all the checkers.
  struct Core {
    Executor executor;
    HappensBefore happens_before;
    RaceDetector races;
    std::vector<std::unique_ptr<Observer>> owned;
    std::vector<Observer*> observers;

    Core(const DecodedKernel& kernel, const LastWriters& writers);
    void add(std::unique_ptr<Observer> observer);
  };
  class SizeProbe;

  Outcome run_until_settled();
  bool run_on_all_cores();

  const DecodedKernel& kernel_;
  LastWriters writers_;
  std::deque<Core> cores_;
  std::vector<MakeObserver> watchers_;
  int max_cores_;
  int cores_used_ = 1;
  bool may_spread_ = false;
  int failed_spreads_ = 0;
};

}  // namespace kerncheck::ptx
