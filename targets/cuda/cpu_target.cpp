#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "ptx/checkers/inspector.hpp"
#include "targets/cuda/devices.hpp"

namespace kerncheck::cuda {
namespace {

// What one block may run before a hang is suspected, in warp instructions.
constexpr uint64_t kBaseSteps = 2'000'000;
constexpr uint64_t kStepsPerElement = 100;

constexpr size_t kMaxDoubts = 5;
// For a kernel with many specialisations: how many keep their buffers, and the counters they share.
constexpr size_t kMaxInspectors = 64;
constexpr size_t kSharedCounters = 1 << 14;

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
      device.description += fmt::format(", with {} tensor cores", file().cuda.tensor_cores);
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
    uint64_t steps = kBaseSteps;
    for (const auto& [name, slice] : test.tensors) steps += kStepsPerElement * slice.tensor.size();
    latest_ = &inspector_for(kernel);
    Outcome outcome = latest_->run(launch_, steps * patience);
    if (const auto& unsupported = kernel.program().unsupported;
        &kernel != &first_ && !outcome.defect && !unsupported.empty())
      throw Unsupported("{}", unsupported[0]);
    return outcome;
  }

  [[nodiscard]] Site writer_of(const std::string& output, int64_t position) const override {
    return latest_->writers().last_writer(output, position);
  }

  void guide(Feedback& feedback) override {
    feedback_ = &feedback;
    if (file().triton) feedback.counters.resize(kSharedCounters);
    drop_inspectors();
    inspector_for(first_);
  }

  void add_lines(SourceLines& lines) const override {
    for (const auto& [name, numbers] : dropped_lines_) {
      for (const auto& [number, ran] : numbers) lines[name][number] |= ran;
    }
    for (const auto& [kernel, inspector] : inspectors_) inspector.add_lines(lines);
    if (inspectors_.empty()) ptx::Inspector(first_.program()).add_lines(lines);
  }

  [[nodiscard]] bool is_simulated() const override { return true; }

 private:
  void drop_inspectors() {
    for (const auto& [kernel, inspector] : inspectors_) inspector.add_lines(dropped_lines_);
    inspectors_.clear();
  }

  ptx::Inspector& inspector_for(const Kernel& kernel) {
    if (inspectors_.size() == kMaxInspectors && !inspectors_.contains(&kernel)) drop_inspectors();
    const auto [entry, is_new] = inspectors_.try_emplace(&kernel, kernel.program());
    if (is_new && feedback_) entry->second.guide(*feedback_);
    return entry->second;
  }

  std::shared_ptr<KernelSource> kernels_;
  std::string why_no_gpu_;
  const Kernel& first_;
  ptx::Launch launch_;
  std::map<const Kernel*, ptx::Inspector> inspectors_;
  ptx::Inspector* latest_ = nullptr;
  Feedback* feedback_ = nullptr;
  SourceLines dropped_lines_;
};

}  // namespace

DeviceInfo cpu_device() {
  using namespace kinds;
  return {
      "cpu",
      "the PTX executor",
      {kWrongValue, kOutOfBounds, kMisaligned, kWriteToInput, kUnwrittenOutput, kUninitializedRead,
       kRace, kAsyncHazard, kBarrierDivergence, kHang, kDeviceAssert, kInvalidLaunch},
      {"ptxas and the hardware"}};
}

std::unique_ptr<Target> make_cpu_target(TargetFile file, std::shared_ptr<KernelSource> kernels,
                                        std::string why_no_gpu) {
  return std::make_unique<CpuTarget>(std::move(file), std::move(kernels), std::move(why_no_gpu));
}

}  // namespace kerncheck::cuda
