#include <algorithm>
#include <map>

#include "core/util/error.hpp"
#include "ptx/checkers/checked_executor.hpp"
#include "ptx/checkers/checkers.hpp"
#include "ptx/sampling/block_sample.hpp"
#include "ptx/sampling/sampled_executor.hpp"
#include "targets/cuda/devices.hpp"

namespace kerncheck::cuda {
namespace {

// What one block may run before a hang is suspected, in warp instructions.
constexpr uint64_t kBaseSteps = 2'000'000;
constexpr uint64_t kStepsPerElement = 100;

constexpr size_t kMaxDoubts = 5;
// For a kernel with many specialisations: how many keep their buffers, and the counters they share.
constexpr size_t kMaxExecutors = 64;
constexpr size_t kSharedCounters = 1 << 14;

uint64_t step_limit(const Case& test, int patience) {
  uint64_t steps = kBaseSteps;
  for (const auto& [name, slice] : test.tensors) steps += kStepsPerElement * slice.tensor.size();
  return steps * patience;
}

class CpuTarget : public Target {
 public:
  CpuTarget(TargetFile given, std::shared_ptr<KernelSource> kernels, std::string why_no_gpu)
      : Target(std::move(given)),
        kernels_(std::move(kernels)),
        why_no_gpu_(std::move(why_no_gpu)),
        first_(kernels_->kernel_for(file().domain.skeleton({}))) {}

  [[nodiscard]] DeviceInfo device() const override {
    DeviceInfo device = cpu_device();
    if (!kernels_->compiler().empty()) device.description += " and " + kernels_->compiler();
    if (!first_.program().fragments.empty())
      device.description += fmt::format(", with {} tensor cores", first_.section().tensor_cores);
    if (!first_.is_assembled())
      device.not_checked.emplace_back("what ptxas would refuse, as no ptxas here takes this PTX");
    if (!why_no_gpu_.empty()) device.description += ", as " + why_no_gpu_;
    return device;
  }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    return kernels_->refuse(test);
  }

  [[nodiscard]] std::string specialisation(const Case& test) const override {
    return kernels_->specialisation(test);
  }

  // Even if no case reaches such an instruction, the one that does may be the one that matters.
  [[nodiscard]] std::vector<std::string> doubts() const override {
    std::vector<std::string> distinct;
    for (const std::string& doubt : first_.program().unsupported) {
      if (distinct.size() < kMaxDoubts && std::ranges::count(distinct, doubt) == 0)
        distinct.push_back(doubt);
    }
    return distinct;
  }

  Outcome run(const Case& test, int patience) override {
    const Kernel& kernel = kernels_->kernel_for(test);
    launch_ = kernel.launch(test);
    if (auto defect = kernel.check(launch_)) return {.defect = std::move(defect)};
    launch_.seconds = file().limits.seconds;

    latest_ = &executor_for(kernel);
    device_.load_case(kernel.program(), launch_);
    Outcome outcome = latest_->run(device_, launch_, step_limit(test, patience));
    if (const auto& unsupported = kernel.program().unsupported;
        &kernel != &first_ && !outcome.defect && !unsupported.empty())
      throw Unsupported("{}", unsupported[0]);
    return outcome;
  }

  SampledOutcome run_sample(const Case& test) override {
    const Kernel& kernel = kernels_->kernel_for(test);
    launch_ = kernel.launch(test);
    if (auto defect = kernel.check(launch_)) return {.defect = std::move(defect)};
    std::vector<ptx::TensorExtent> extents;
    extents.reserve(test.tensors.size());
    for (const auto& [name, slice] : test.tensors)
      extents.push_back({slice.view().span(), info(slice.tensor.dtype).bytes()});
    launch_.sample = ptx::sample_blocks(launch_.grid, extents);
    if (launch_.sample.empty()) throw Unsupported("its grid is empty");
    if (std::exchange(sampled_kernel_, &kernel) != &kernel) sampler_.emplace(kernel.program());
    latest_ = nullptr;
    device_.load_case(kernel.program(), launch_);
    return sampler_->run(device_, launch_);
  }

  std::optional<Outcome> relaunch(const Case& test, int patience) override {
    if (!first_.program().has_state()) return std::nullopt;
    const Kernel& kernel = kernels_->kernel_for(test);
    const std::vector<std::string> changed =
        device_.reload_case(kernel.program(), launch_, kernel.section().host_resets);
    if (changed.empty()) return std::nullopt;
    Outcome outcome = latest_->run(device_, launch_, step_limit(test, patience));
    outcome.hint = relaunch_hint(changed);
    return outcome;
  }

  [[nodiscard]] std::set<uint64_t> compiler_inputs() const override { return first_.inputs(); }

  [[nodiscard]] Site writer_of(const std::string& output, int64_t position) const override {
    return latest_ ? latest_->writers().last_writer(output, position)
                   : sampler_->writer_of(device_, output);
  }

  void guide(CoverageFeedback& feedback) override {
    feedback_ = &feedback;
    if (kernels_->has_variants()) feedback.counters.resize(kSharedCounters);
    drop_executors();
    executor_for(first_);
  }

  void add_lines(SourceLines& lines) const override {
    for (const auto& [name, numbers] : dropped_lines_) {
      for (const auto& [number, ran] : numbers) lines[name][number] |= ran;
    }
    for (const auto& [kernel, executor] : executors_) executor.add_lines(lines);
    if (executors_.empty()) ptx::CheckedExecutor(first_.program()).add_lines(lines);
  }

  [[nodiscard]] TargetTraits traits() const override {
    return {.is_simulated = true, .tracks_stores = true, .can_sample = true};
  }

 private:
  void drop_executors() {
    for (const auto& [kernel, executor] : executors_) executor.add_lines(dropped_lines_);
    executors_.clear();
  }

  ptx::CheckedExecutor& executor_for(const Kernel& kernel) {
    if (executors_.size() == kMaxExecutors && !executors_.contains(&kernel)) drop_executors();
    const auto [entry, is_new] = executors_.try_emplace(&kernel, kernel.program());
    if (is_new && feedback_) entry->second.guide(*feedback_);
    return entry->second;
  }

  std::shared_ptr<KernelSource> kernels_;
  std::string why_no_gpu_;
  const Kernel& first_;
  ptx::Launch launch_;
  ptx::Device device_;
  std::map<const Kernel*, ptx::CheckedExecutor> executors_;
  ptx::CheckedExecutor* latest_ = nullptr;  // Null after a giant case.
  std::optional<ptx::SampledExecutor> sampler_;
  const Kernel* sampled_kernel_ = nullptr;
  CoverageFeedback* feedback_ = nullptr;
  SourceLines dropped_lines_;
};

}  // namespace

DeviceInfo cpu_device() {
  std::vector<std::string> checks{kinds::kWrongValue};
  for (const ptx::CheckerEntry& checker : ptx::all_checkers()) {
    for (const char* kind : checker.kinds) {
      if (std::ranges::count(checks, kind) == 0) checks.emplace_back(kind);
    }
  }
  checks.emplace_back(kinds::kInvalidLaunch);
  return {"cpu", "the PTX executor", checks, {"the code that ptxas makes, and the hardware"}};
}

std::unique_ptr<Target> make_cpu_target(TargetFile file, std::shared_ptr<KernelSource> kernels,
                                        std::string why_no_gpu) {
  return std::make_unique<CpuTarget>(std::move(file), std::move(kernels), std::move(why_no_gpu));
}

}  // namespace kerncheck::cuda
