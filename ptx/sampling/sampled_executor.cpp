#include "ptx/sampling/sampled_executor.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/util/error.hpp"
#include "ptx/checkers/explain_origin.hpp"

namespace kerncheck::ptx {
namespace {

constexpr uint64_t kStepsOfOneBlock = 400'000, kStepsOfSample = 30'000;
// With their shadows, these take a few hundred MiB.
constexpr size_t kMaxSampledPages = 1 << 13;
constexpr int64_t kElementsRead = 256;

constexpr const char* kLoopsTooLong = "one block works through too much of the tensors";

template <class Watcher, class... Args>
Watcher* add_watcher(CheckedExecutor& executor, const Args&... args) {
  Watcher* made = nullptr;
  executor.watch([&] {
    auto watcher = std::make_unique<Watcher>(args...);
    made = watcher.get();
    return watcher;
  });
  return made;
}

}  // namespace

std::vector<uint64_t> spread_over(const ByteRanges& ranges, int width) {
  int64_t count = 0;
  for (const auto& [first, end] : ranges) count += static_cast<int64_t>(end - first) / width;
  const int64_t step = (count / kElementsRead) | 1;
  std::vector<uint64_t> offsets;
  for (int64_t seen = 0; const auto& [first, end] : ranges) {
    for (uint64_t at = (first + width - 1) / width * width; at + width <= end;
         at += width, ++seen) {
      if (seen % step == 0 || seen == count - 1) offsets.push_back(at);
    }
  }
  return offsets;
}

// Counts the blocks that end, and gives up on a sample that takes too much memory.
class SampledExecutor::Budget : public Observer {
 public:
  void on_launch(const LaunchContext& /*context*/) override {
    pages_.clear();
    blocks = 0;
  }
  void on_block_end(const Block& /*block*/) override { ++blocks; }
  void on_access(const Access& access) override {
    if (!access.region || !access.region->allocation) return;
    access.for_each_range([&](uint64_t offset, uint64_t /*count*/) {
      pages_.insert((access.region->allocation->address + offset) / PageSet::kPageBytes);
    });
    if (pages_.size() > kMaxSampledPages) throw Unsupported("{}", kLoopsTooLong);
  }

  int64_t blocks = 0;

 private:
  std::unordered_set<uint64_t> pages_;
};

SampledExecutor::SampledExecutor(DecodedKernel kernel) : kernel_(std::move(kernel)) {
  const std::vector<bool> is_used = kernel_.results_used();
  blocks_depend_ = std::ranges::any_of(kernel_.code, [&](const Instruction& op) {
    return op.order.strong && op.space != Space::shared && is_used[op.pc];
  });
  std::vector<Handler> usual;
  OverflowTracker::instrument(kernel_, usual);
  executor_.emplace(kernel_, 1);
  tracker_ = add_watcher<OverflowTracker>(*executor_, kernel_, usual);
  recorder_ = add_watcher<FootprintRecorder>(*executor_);
  budget_ = add_watcher<Budget>(*executor_);
}

bool SampledExecutor::stands(const Defect& defect) const {
  if (defect.kind == kinds::kHang) return false;
  return !blocks_depend_ || defect.kind == kinds::kOutOfBounds ||
         defect.kind == kinds::kMisaligned || defect.kind == kinds::kWriteToInput ||
         defect.kind == kinds::kWrongValue;
}

void SampledExecutor::read_output(const LaunchContext& context, const Region& region,
                                  SampledOutcome& outcome) const {
  const auto found = footprints_.find(region.allocation->address);
  const Footprint footprint = found == footprints_.end() ? Footprint{} : found->second;
  if (!is_final(footprint)) {
    outcome.why_no_values = "its blocks meet through atomics or flags";
    return;
  }
  const Tensor& whole = region.buffer->slice->tensor;
  const int width = region.element_bytes;
  // The last block and the other corners nearly always reach the end, unless a bounds check is
  // wrong.
  const auto comparison = tracker_->changed_comparison();
  if (comparison && whole.bytes.empty() && whole.size() > 0 &&
      !region.memory->is_defined(region.memory->size() - width, width)) {
    outcome.defect = {kinds::kUnwrittenOutput,
                      element_name(region, whole.size() - 1) +
                          " was not written, after an overflow changed a comparison",
                      *comparison, region.name};
    return;
  }
  OutputSample& sample = outcome.outputs[region.name];
  sample.values.dtype = whole.dtype;
  for (const uint64_t at : spread_over(footprint.bytes[Footprint::kStored], width)) {
    const int64_t offset = (static_cast<int64_t>(at) - region.base_offset) / width;
    const View::Run run = region.view.run_at(offset).value_or(View::Run{});
    const int64_t position = run.position + offset - run.offset;
    if (const auto origin =
            region.memory->is_defined(at, width) ? std::nullopt : region.memory->origin(at)) {
      outcome.defect = explain_origin(context, executor_->races(), *origin, {});
      outcome.defect->summary += " reaches " + element_name(region, position);
      return;
    }
    sample.positions.push_back(position);
    sample.values.bytes.insert(sample.values.bytes.end(), region.memory->data() + at,
                               region.memory->data() + at + width);
  }
  sample.values.shape = {std::ssize(sample.positions)};
}

SampledOutcome SampledExecutor::run(Device& device, Launch& launch) {
  launch.sample_steps = kStepsOfSample;
  launch.proves_hangs = false;
  SampledOutcome sampled;
  footprints_.clear();
  executor_->run(
      device, launch, kStepsOfOneBlock, [&](const Outcome& outcome, LaunchContext& context) {
        sampled = {.defect = outcome.defect,
                   .overflow = tracker_->describe(),
                   .blocks = budget_->blocks,
                   .steps = context.steps};
        recorder_->move_into(footprints_);
        for (const Region* region : context.memory.regions()) {
          if (!sampled.defect && region->buffer && region->buffer->role == Buffer::Role::output)
            read_output(context, *region, sampled);
        }
      });
  if (sampled.defect && !stands(*sampled.defect))
    throw Unsupported("{}", blocks_depend_ ? "its blocks wait for each other, or one takes too long"
                                           : kLoopsTooLong);
  return sampled;
}

Site SampledExecutor::writer_of(const Device& device, std::string_view output) const {
  for (const Allocation* allocation : device.case_buffers()) {
    if (const auto found = footprints_.find(allocation->address);
        found != footprints_.end() && allocation->region.name == output)
      return kernel_.sites[found->second.pcs[Footprint::kStored]];
  }
  return {};
}

}  // namespace kerncheck::ptx
