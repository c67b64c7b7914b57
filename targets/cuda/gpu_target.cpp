// The GPU is driven from a child process, which is replaced after a fault or a hang.

#include <cstring>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "targets/cuda/devices.hpp"
#include "targets/cuda/guarded_buffer.hpp"
#include "targets/process.hpp"

namespace kerncheck::cuda {
namespace {

using namespace std::chrono_literals;

enum Reply : char { kReady = 'R', kOutcome = 'O', kFault = 'F', kRefusal = 'U' };

constexpr auto kCaseTime = 500ms;

Defect fault(const Driver& driver, int status) {
  const char* kind = kinds::kCrash;
  if (status == Driver::kIllegalAddress) kind = kinds::kOutOfBounds;
  if (status == Driver::kMisalignedAddress) kind = kinds::kMisaligned;
  if (status == Driver::kAssert) kind = kinds::kDeviceAssert;
  if (status == Driver::kTimeout) kind = kinds::kHang;
  return {kind, "the kernel ended with " + driver.error_name(status)};
}

// The child's side.
class Runner {
 public:
  explicit Runner(const Kernel& kernel) : kernel_(kernel) {
    driver_.load(kernel.ptx(), kernel.entry());
  }

  [[nodiscard]] bool ruined() const { return ruined_; }

  // A result may equal the pattern by chance, so an element is unwritten only if it holds both.
  Outcome run(const Case& test) {
    const ptx::Launch launch = kernel_.launch(test);
    Outcome outcome = run_once(launch, buffers_, 0);
    if (outcome.defect || !find_unwritten(launch, buffers_)) return outcome;
    if (Outcome again = run_once(launch, second_buffers_, 1); again.defect) return again;
    outcome.defect = find_unwritten(launch, second_buffers_);
    return outcome;
  }

 private:
  Outcome run_once(const ptx::Launch& launch, std::vector<GuardedBuffer>& buffers, size_t round) {
    buffers.resize(launch.buffers.size());
    std::vector<uint64_t> addresses(buffers.size());
    for (size_t i = 0; i < buffers.size(); ++i)
      addresses[i] = buffers[i].upload(driver_, launch.buffers[i], 2 * i + round);
    std::vector<uint8_t> bytes = launch.parameters;
    for (const auto& [offset, buffer] : launch.pointers)
      std::memcpy(&bytes[offset], &addresses[buffer], sizeof(uint64_t));
    std::vector<void*> parameters;
    for (const size_t offset : kernel_.program().parameter_offsets)
      parameters.push_back(&bytes[offset]);
    if (const int status = driver_.run(launch, parameters); status != Driver::kSuccess) {
      ruined_ = true;
      return {.defect = fault(driver_, status)};
    }
    Outcome outcome;
    for (size_t i = 0; i < buffers.size() && !outcome.defect; ++i) {
      Tensor contents;
      outcome.defect = buffers[i].download(driver_, launch.buffers[i], contents);
      if (launch.buffers[i].role == ptx::Buffer::Role::output)
        outcome.outputs[launch.buffers[i].name] = std::move(contents);
    }
    return outcome;
  }

  [[nodiscard]] std::optional<Defect> find_unwritten(
      const ptx::Launch& launch, const std::vector<GuardedBuffer>& latest) const {
    for (size_t i = 0; i < latest.size(); ++i) {
      const ptx::Buffer& buffer = launch.buffers[i];
      const Tensor& tensor = buffer.slice->tensor;
      for (int64_t at = 0; buffer.role == ptx::Buffer::Role::output && at < tensor.size(); ++at) {
        if (!buffers_[i].untouched(at) || !latest[i].untouched(at)) continue;
        return Defect{kinds::kUnwrittenOutput,
                      fmt::format("{}{} was never written", buffer.name,
                                  bracketed(coordinates(tensor.shape, at))),
                      {},
                      buffer.name};
      }
    }
    return std::nullopt;
  }

  const Kernel& kernel_;
  Driver driver_;
  std::vector<GuardedBuffer> buffers_, second_buffers_;
  bool ruined_ = false;
};

template <class Body>
std::unique_ptr<Child> start_child(Body body) {
  return std::make_unique<Child>([&](const Channel& parent) {
    try {
      body(parent);
    } catch (const Unsupported& reason) {
      parent.send(kRefusal, reason.what());
    }
  });
}

Message await(Child& child) {
  std::optional<Message> reply = child.receive();
  if (!reply)
    throw Unsupported("the process that drives the GPU ended with status {}", child.finish());
  if (reply->kind == kRefusal) throw Unsupported("{}", reply->body);
  return std::move(*reply);
}

class GpuTarget : public Target {
 public:
  GpuTarget(TargetFile file, Kernel kernel, Gpu gpu)
      : Target(std::move(file)), kernel_(std::move(kernel)), gpu_(std::move(gpu)) {
    // Only a trial: the process that runs cases must start a child of its own.
    static_cast<void>(start_runner());
  }

  [[nodiscard]] DeviceInfo device() const override { return gpu_device(gpu_); }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    // Each tensor keeps its largest allocation, and may have two.
    const int64_t share = gpu_.memory_bytes / (2 * std::ssize(test.tensors) + 1);
    for (const auto& [name, slice] : test.tensors) {
      if (slice.view().span() > share / info(slice.tensor.dtype).bytes()) {
        return name + " spans more than its share of the GPU's memory";
      }
    }
    return kernel_.refuse(test);
  }

  Outcome run(const Case& test, int patience) override {
    if (auto defect = kernel_.check(kernel_.launch(test))) return {.defect = std::move(defect)};
    // Held here, the child is dropped on every path but the one that proves it sound.
    std::unique_ptr<Child> child = child_ ? std::move(child_) : start_runner();
    child->send(kOutcome, pack(test));
    const auto limit = kCaseTime * patience;
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (!child->wait(kCaseTime)) {
      if (std::chrono::steady_clock::now() < deadline) continue;
      return {.defect = Defect{kinds::kHang,
                               fmt::format("the kernel has not ended after {} ms", limit.count())}};
    }
    const Message reply = await(*child);
    if (reply.kind == kOutcome) child_ = std::move(child);
    return unpack<Outcome>(reply.body);
  }

 private:
  [[nodiscard]] std::unique_ptr<Child> start_runner() const {
    auto child = start_child([&](const Channel& parent) {
      Runner runner(kernel_);
      parent.send(kReady);
      while (const auto request = parent.receive()) {
        const Outcome outcome = runner.run(unpack<Case>(request->body));
        parent.send(runner.ruined() ? kFault : kOutcome, pack(outcome));
      }
    });
    await(*child);
    return child;
  }

  Kernel kernel_;
  Gpu gpu_;
  std::unique_ptr<Child> child_;
};

}  // namespace

Gpu find_gpu() {
  const auto child = start_child([](const Channel& parent) {
    const Driver driver;
    parent.send(kReady, driver.device_name());
    parent.send(kReady, std::to_string(driver.memory_bytes()));
  });
  return {await(*child).body, std::stoll(await(*child).body)};
}

DeviceInfo gpu_device(const Gpu& gpu) {
  using namespace kinds;
  return {"gpu",
          gpu.name,
          {kWrongValue, "out-of-bounds stores", kMisaligned, kWriteToInput, kUnwrittenOutput, kHang,
           kDeviceAssert, kInvalidLaunch, kCrash},
          {"races", "out-of-bounds loads whose value is dropped", kUninitializedRead,
           kBarrierDivergence, "source lines (--device cpu has all but races)"}};
}

std::unique_ptr<Target> make_gpu_target(TargetFile file, Kernel kernel, Gpu gpu) {
  return std::make_unique<GpuTarget>(std::move(file), std::move(kernel), std::move(gpu));
}

}  // namespace kerncheck::cuda
