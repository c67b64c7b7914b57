#include <algorithm>

#include "ptx/checkers/checkers.hpp"
#include "ptx/executor.hpp"
#include "targets/cuda/devices.hpp"

namespace kerncheck::cuda {
namespace {

// What one block may run before a hang is suspected, in warp instructions.
constexpr uint64_t kBaseSteps = 2'000'000;
constexpr uint64_t kStepsPerElement = 100;

constexpr size_t kMaxDoubts = 5;

class CpuTarget : public Target {
 public:
  CpuTarget(TargetFile file, Kernel kernel, std::string why_no_gpu)
      : Target(std::move(file)),
        kernel_(std::move(kernel)),
        why_no_gpu_(std::move(why_no_gpu)),
        executor_(kernel_.program()) {
    add(ptx::make_access_checker());
    add(ptx::make_definedness_checker(writers_));
    add(ptx::make_barrier_checker());
    add(ptx::make_termination_checker());
    observers_.push_back(&writers_);
  }

  [[nodiscard]] DeviceInfo device() const override {
    DeviceInfo device = cpu_device();
    if (!why_no_gpu_.empty()) device.description += ", as " + why_no_gpu_;
    return device;
  }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    return kernel_.refuse(test);
  }

  // Even if no case reaches such an instruction, the one that does may be the one that matters.
  [[nodiscard]] std::vector<std::string> doubts() const override {
    std::vector<std::string> distinct;
    for (const std::string& doubt : kernel_.program().unsupported) {
      if (distinct.size() < kMaxDoubts && std::ranges::count(distinct, doubt) == 0)
        distinct.push_back(doubt);
    }
    return distinct;
  }

  Outcome run(const Case& test, int patience) override {
    launch_ = kernel_.launch(test);
    if (auto defect = kernel_.check(launch_)) return {.defect = std::move(defect)};
    uint64_t steps = kBaseSteps;
    for (const auto& [name, slice] : test.tensors) steps += kStepsPerElement * slice.tensor.size();
    return executor_.run(launch_, observers_, steps * patience);
  }

  [[nodiscard]] Site writer_of(const std::string& output, int64_t position) const override {
    return writers_.last_writer(output, position);
  }

  void guide(Feedback& feedback) override {
    add(ptx::make_coverage_observer(kernel_.program(), feedback));
  }

 private:
  void add(std::unique_ptr<ptx::Observer> observer) {
    observers_.push_back(owned_.emplace_back(std::move(observer)).get());
  }

  Kernel kernel_;
  std::string why_no_gpu_;
  ptx::Executor executor_;
  ptx::Launch launch_;
  ptx::Writers writers_;
  std::vector<std::unique_ptr<ptx::Observer>> owned_;
  std::vector<ptx::Observer*> observers_;
};

}  // namespace

DeviceInfo cpu_device() {
  using namespace kinds;
  return {"cpu",
          "the PTX executor",
          {kWrongValue, kOutOfBounds, kMisaligned, kWriteToInput, kUnwrittenOutput,
           kUninitializedRead, kBarrierDivergence, kHang, kDeviceAssert, kInvalidLaunch},
          {"races", "ptxas and the hardware"}};
}

std::unique_ptr<Target> make_cpu_target(TargetFile file, Kernel kernel, std::string why_no_gpu) {
  return std::make_unique<CpuTarget>(std::move(file), std::move(kernel), std::move(why_no_gpu));
}

}  // namespace kerncheck::cuda
