// The GPU is driven from a child process, which is replaced after a fault or a hang.

#include "core/util/error.hpp"
#include "targets/cuda/devices.hpp"
#include "targets/cuda/driver.hpp"
#include "targets/process/sandbox.hpp"

namespace kerncheck::cuda {
namespace {

Defect fault(const Driver& driver, int status) {
  if (status == Driver::kInvalidValue || status == Driver::kOutOfResources)
    return {kinds::kInvalidLaunch, "the GPU refused the launch with " + driver.error_name(status)};
  const char* kind = kinds::kCrash;
  if (status == Driver::kIllegalAddress) kind = kinds::kOutOfBounds;
  if (status == Driver::kMisalignedAddress) kind = kinds::kMisaligned;
  if (status == Driver::kAssert) kind = kinds::kDeviceAssert;
  if (status == Driver::kTimeout) kind = kinds::kHang;
  return {kind, "the kernel ended with " + driver.error_name(status)};
}

class GpuRunner : public GuardedRunner {
 public:
  /// `first` is loaded now, where the time that it takes does not count.
  GpuRunner(KernelSource& kernels, const Kernel& first) : kernels_(kernels), kernel_(&first) {
    load();
    for (const ptx::Symbol& symbol : first.program().symbols) {
      const auto address = symbol.space == ptx::Space::global
                               ? driver_.find_variable(symbol.ptx_name)
                               : std::nullopt;
      if (!address) continue;
      const bool is_reset = std::ranges::count(first.section().host_resets, symbol.name) > 0;
      Variable& variable = variables_.emplace_back(symbol.name, *address, is_reset,
                                                   std::vector<uint8_t>(symbol.bytes));
      driver_.download(variable.first, variable.address);
      variable.left = variable.first;
    }
  }

  std::optional<Outcome> relaunch(const Case& test) override {
    std::vector<std::string> changed;
    for (Variable& variable : variables_) {
      if (!variable.is_reset_by_host) driver_.download(variable.left, variable.address);
      if (variable.left != variable.first) changed.push_back(variable.name);
    }
    if (changed.empty()) return std::nullopt;
    is_relaunch_ = true;
    Outcome outcome = run(test);
    is_relaunch_ = false;
    outcome.hint = relaunch_hint(changed);
    return outcome;
  }

 private:
  // A `__device__` variable, with its first value and what the latest case's first launch left in
  // it.
  struct Variable {
    std::string name;
    uint64_t address;
    bool is_reset_by_host;
    std::vector<uint8_t> first, left;
  };

  void load() { driver_.load(kernel_->ptx(), kernel_->entry(), kernel_->ptx_version()); }

  [[nodiscard]] const DeviceMemory& memory() const override { return driver_; }
  [[nodiscard]] ptx::Launch launch(const Case& test) const override {
    kernel_ = &kernels_.kernel_for(test);
    return kernel_->launch(test);
  }

  Outcome call(const ptx::Launch& launch, std::vector<uint8_t>& bytes) override {
    load();
    for (const Variable& variable : variables_)
      driver_.upload(variable.address, is_relaunch_ ? variable.left : variable.first);
    std::vector<void*> parameters;
    for (const size_t offset : kernel_->program().parameter_offsets)
      parameters.push_back(&bytes[offset]);
    const int status = driver_.run(launch, parameters);
    return status == Driver::kSuccess ? Outcome{} : Outcome{.defect = fault(driver_, status)};
  }

  KernelSource& kernels_;
  mutable const Kernel* kernel_;  // That of the latest launch.
  Driver driver_;
  std::vector<Variable> variables_;  // Those of the first kernel; Triton's variants have none.
  bool is_relaunch_ = false;
};

class GpuTarget : public Target {
 public:
  GpuTarget(TargetFile given, std::shared_ptr<KernelSource> kernels, Gpu gpu)
      : Target(std::move(given)),
        kernels_(std::move(kernels)),
        latest_(&kernels_->kernel_for(file().domain.skeleton({}))),
        known_{latest_},
        gpu_(std::move(gpu)),
        sandbox_([this] { return std::make_unique<GpuRunner>(*kernels_, *latest_); },
                 Sandbox::Death::is_ours, {file().limits.seconds}) {}

  [[nodiscard]] DeviceInfo device() const override { return gpu_device(gpu_); }
  [[nodiscard]] TargetTraits traits() const override { return {.hides_coverage = true}; }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    // Each tensor keeps its largest allocation, and may have two.
    const int64_t share = gpu_.memory_bytes / (2 * std::ssize(test.tensors) + 1);
    for (const auto& [name, slice] : test.tensors) {
      if (slice.view().span() > share / info(slice.tensor.dtype).bytes()) {
        return name + " spans more than its share of the GPU's memory";
      }
    }
    return kernels_->refuse(test);
  }

  [[nodiscard]] std::string specialisation(const Case& test) const override {
    return kernels_->specialisation(test);
  }

  Outcome run(const Case& test, int patience) override {
    latest_ = &kernels_->kernel_for(test);
    // The child cannot compile, and has only the kernels that were there when it started.
    if (known_.insert(latest_).second) sandbox_.restart();
    if (auto defect = latest_->check(latest_->launch(test))) return {.defect = std::move(defect)};
    return sandbox_.run(test, patience);
  }

  std::optional<Outcome> relaunch(const Case& test, int patience) override {
    return latest_->program().has_state() ? sandbox_.relaunch(test, patience) : std::nullopt;
  }

  [[nodiscard]] std::set<uint64_t> compiler_inputs() const override { return latest_->inputs(); }
  void restart() override { sandbox_.restart(); }

 private:
  std::shared_ptr<KernelSource> kernels_;
  const Kernel* latest_;
  std::set<const Kernel*> known_;
  Gpu gpu_;
  Sandbox sandbox_;
};

}  // namespace

Gpu find_gpu() {
  const std::string answer = ask_child([] {
    const Driver driver;
    return fmt::format("{} {}", driver.memory_bytes(), driver.device_name());
  });
  return {answer.substr(answer.find(' ') + 1), std::stoll(answer)};
}

DeviceInfo gpu_device(const Gpu& gpu) {
  using namespace kinds;
  return {"gpu",
          gpu.name,
          {kWrongValue, "out-of-bounds stores", kMisaligned, kWriteToInput, kUnwrittenOutput, kHang,
           kDeviceAssert, kInvalidLaunch, kCrash},
          {"races", kAsyncHazard, "out-of-bounds loads whose value is dropped", kUninitializedRead,
           kBarrierDivergence, "source lines (--device cpu has all of these)"}};
}

std::unique_ptr<Target> make_gpu_target(TargetFile file, std::shared_ptr<KernelSource> kernels,
                                        Gpu gpu) {
  return std::make_unique<GpuTarget>(std::move(file), std::move(kernels), std::move(gpu));
}

}  // namespace kerncheck::cuda
