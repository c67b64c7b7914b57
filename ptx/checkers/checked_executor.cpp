// Puts the checkers on an executor, runs a launch again when the race detector asks, and spreads a
// large launch over cores.

#include "ptx/checkers/checked_executor.hpp"

#include <algorithm>
#include <thread>

#include "ptx/checkers/checkers.hpp"
#include "ptx/checkers/coverage.hpp"
#include "ptx/checkers/explain_origin.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int kMaxCores = 16;
// A launch is spread if it has at least this many blocks and, at the rate of its first, this many
// warp instructions. Those take a few milliseconds.
constexpr int64_t kMinBlocksToSpread = 8;
constexpr double kMinStepsToSpread = 1 << 18;
// A kernel whose blocks have met this often is no longer tried on several cores.
constexpr int kMaxFailedSpreads = 3;

struct LaunchIsLarge {};

bool is_race(const std::optional<Defect>& defect) {
  return defect && defect->kind != kinds::kUninitializedRead && !defect->other.file.empty();
}

bool depends_on_other_blocks(const Instruction& op) {
  return op.reads_clock || op.is_system_call || (op.order.strong && op.space != Space::shared);
}

}  // namespace

// Ends a run on one core once it is plain that the launch is large.
class CheckedExecutor::SizeProbe : public Observer {
 public:
  explicit SizeProbe(const bool& may_spread) : may_spread_(may_spread) {}

  void on_block_end(const Block& block) override {
    if (!may_spread_) return;
    const LaunchContext& context = *block.warps[0].context;
    const int64_t done = block.number + 1, all = volume(context.launch->grid);
    if (done * kMinBlocksToSpread <= all &&
        static_cast<double>(context.steps) * static_cast<double>(all) >=
            kMinStepsToSpread * static_cast<double>(done))
      throw LaunchIsLarge{};
  }

 private:
  const bool& may_spread_;
};

CheckedExecutor::Core::Core(const DecodedKernel& kernel, const LastWriters& writers)
    : executor(kernel), happens_before(kernel), races(kernel, happens_before) {
  for (const CheckerEntry& checker : all_checkers())
    add(checker.make({&writers, &races, &happens_before}));
  // These come last, since they take it that an access is aligned and in bounds.
  observers.insert(observers.end(), {&happens_before, &races});
}

void CheckedExecutor::Core::add(std::unique_ptr<Observer> observer) {
  observers.push_back(owned.emplace_back(std::move(observer)).get());
}

CheckedExecutor::CheckedExecutor(const DecodedKernel& kernel, int cores)
    : kernel_(kernel),
      max_cores_(std::ranges::any_of(kernel.code, depends_on_other_blocks)
                     ? 1
                     : std::min(cores, kMaxCores)) {
  cores_.emplace_back(kernel, writers_).add(std::make_unique<SizeProbe>(may_spread_));
}

void CheckedExecutor::guide(CoverageFeedback& feedback) {
  cores_[0].add(make_coverage_observer(kernel_, feedback));
  max_cores_ = 1;
}

void CheckedExecutor::watch(MakeObserver make) {
  for (Core& core : cores_) core.add(make());
  watchers_.push_back(std::move(make));
}

void CheckedExecutor::add_lines(SourceLines& lines) const {
  for (const Core& core : cores_) {
    for (size_t pc = 0; pc < kernel_.code.size(); ++pc) {
      const Site& site = kernel_.sites[pc];
      if (site.line > 0) lines[site.file][site.line] |= core.executor.context().reached[pc] != 0;
    }
  }
}

// Returns false if the launch must run on one core after all.
bool CheckedExecutor::run_on_all_cores() {
  Core& leader = cores_[0];
  LaunchContext& context = leader.executor.context();
  if (std::ranges::any_of(context.memory.regions(), [](const Region* region) {
        return region->memory && region->memory->is_lazy();
      }))
    return false;
  const std::unique_ptr<Claims> claims = context.memory.share();
  BlockQueue queue(context.clusters(), max_cores_);
  const auto work = [&](Core& core) {
    try {
      core.executor.context().memory.start_run(false, claims.get());
      core.executor.run_blocks(queue);
      if (!core.races.is_conclusive_in_parts(max_cores_)) queue.abandon();
    } catch (...) {
      // Whatever it was, the run on one core will meet it again and report it.
      queue.abandon();
    }
  };
  while (std::ssize(cores_) < max_cores_) {
    Core& core = cores_.emplace_back(kernel_, writers_);
    for (const MakeObserver& make : watchers_) core.add(make());
  }
  const std::ranges::subrange followers(cores_.begin() + 1, cores_.begin() + max_cores_);
  for (Core& core : followers) {
    core.executor.follow(leader.executor, core.observers);
    core.races.follow(leader.races);
  }
  {
    std::vector<std::jthread> threads;
    for (Core& core : followers) threads.emplace_back(work, std::ref(core));
    work(leader);
  }
  if (queue.is_abandoned()) return false;
  for (const Core& core : followers) {
    context.memory.add_stores_of(core.executor.context().memory);
    writers_.add(core.races);
  }
  cores_used_ = max_cores_;
  return true;
}

// Runs the launch from its start as often as the race detector or its size asks.
Outcome CheckedExecutor::run_until_settled() {
  Executor& executor = cores_[0].executor;
  RaceDetector& races = cores_[0].races;
  LaunchMemory& memory = executor.context().memory;
  for (bool is_rerun = false;; memory.roll_back()) {
    memory.start_run(true);
    BlockQueue queue(executor.context().clusters(), 1);
    Outcome outcome;
    try {
      try {
        executor.run_blocks(queue);
      } catch (const LaunchIsLarge&) {
        may_spread_ = false;
        memory.roll_back();
        if (!run_on_all_cores()) {
          ++failed_spreads_;
          continue;
        }
      }
      executor.context().notify(&Observer::on_finish, executor.context());
    } catch (const StopLaunch& stop) {
      outcome = executor.stopped_by(stop);
    } catch (const NeedsLoadHistory&) {
      continue;
    }
    if (is_rerun || !races.needs_rerun() || is_race(outcome.defect))
      return outcome.defect ? outcome : executor.take_outputs();
    races.prepare_rerun();
    is_rerun = true;
    may_spread_ = false;
  }
}

Outcome CheckedExecutor::run(Device& device, const Launch& launch, uint64_t step_limit,
                             const Review& review) {
  Core& core = cores_[0];
  core.executor.begin(device, launch, core.observers, step_limit);
  core.races.begin();
  writers_.begin(core.executor.context(), core.races);
  cores_used_ = 1;
  may_spread_ = max_cores_ > 1 && launch.schedule == 0 && failed_spreads_ < kMaxFailedSpreads;
  Outcome outcome = run_until_settled();
  if (core.races.has_overflowed())
    outcome.notes.emplace_back(
        "some large cases made too many unordered accesses for all to be checked for races");
  // Of a case's memory only the variables outlast a launch, so without those no origin needs an
  // archive.
  if (launch.buffers.empty() || kernel_.has_state())
    archive_origins(core.executor.context(), core.races);
  if (review) review(outcome, core.executor.context());
  core.executor.context().memory.commit(kernel_);
  return outcome;
}

}  // namespace kerncheck::ptx
