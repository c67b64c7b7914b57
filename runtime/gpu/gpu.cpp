#include "runtime/gpu/gpu.hpp"

#include <unistd.h>

namespace kerncheck::runtime {
namespace {

Settings settings_from_environment() {
  const char* text = std::getenv(kSettingsVariable);
  if (!text) {
    std::fprintf(stderr,
                 "kerncheck: the virtual GPU works only under `kerncheck run`, and %s is not set\n",
                 kSettingsVariable);
    _exit(3);
  }
  return nlohmann::json::parse(text);
}

}  // namespace

Gpu::Gpu()
    : settings(settings_from_environment()),
      arch(*std::ranges::find(ptx::kArchitectures, settings.arch, &ptx::Architecture::number)) {}

Gpu& the_gpu() {
  static Gpu* const gpu = new Gpu;
  return *gpu;
}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

DoerPtr host_call(std::string what) {
  return std::make_shared<const Doer>(Doer{kCommandTarget, std::move(what), HostStack::capture()});
}

Kernel& Gpu::kernel_of(const void* handle) const {
  const auto found = kernels.find(handle);
  require(found != kernels.end(), cudaErrorInvalidDeviceFunction);
  return *found->second;
}

Kernel& Gpu::add_kernel(Module& module, const std::string& entry) {
  Kernel& kernel = module.kernel(entry);
  return *(kernels[&kernel] = &kernel);
}

std::pair<uint64_t, uint64_t> Gpu::place_of(Module& module, const std::string& name) {
  const uint64_t address = module.variable_address(memory.device, name);
  return {address, memory.device.find(address)->bytes.size()};
}

void Gpu::wait_for(cudaStream_t stream, const HostStack& stack) {
  streams.synchronize(stream);
  memory.check_mapped(stack);
}

void Gpu::wait_for(const Event& event) {
  require(!event.capture, cudaErrorCapturedEvent);
  streams.synchronize(event.clock);
  memory.check_mapped({});
}

void Gpu::wait_for_all() {
  streams.synchronize_all();
  memory.check_mapped({});
}

void Gpu::call_back(cudaStream_t stream, std::function<void()> function) {
  streams.enqueue(stream, [this, function = std::move(function)](Stream&) {
    memory.host_guard.forget_all();
    function();
  });
}

Work Gpu::launch(LaunchRequest request, bool is_result_dropped) {
  if (const std::optional<Refusal> refusal = launcher.refusal_of(request)) {
    const std::string name = request.kernel->short_name();
    if (reporter.is_holding()) {
      reporter.tell_refusal(
          {name,
           {.kind = kinds::kInvalidLaunch,
            .summary = fmt::format("the launch of {} failed: {}", name, refusal->why)},
           request.describe(),
           "",
           request.stack});
    }
    if (is_result_dropped) {
      reporter.suspect({name,
                        {.kind = kinds::kInvalidLaunch,
                         .summary = "the launch failed, and nothing checked: " + refusal->why,
                         .hint = "the kernel did not run; call cudaGetLastError() after a launch"},
                        request.describe(),
                        "",
                        request.stack});
    } else {
      reporter.note(kCommandTarget,
                    fmt::format("a launch of {} returned an error: {}", name, refusal->why));
    }
    throw Failure{refusal->status};
  }
  return [this, request = std::move(request)](Stream& own) {
    if (fault == cudaSuccess) fault = launcher.run(request, own);
  };
}

// The rules are those of the runtime's reference, under "API synchronization behavior".
void Gpu::copy(const Memory::Copy& copy, cudaStream_t stream, bool is_async, const DoerPtr& doer) {
  const bool involves_host = ptx::is_host_address(copy.to) || ptx::is_host_address(copy.from);
  const bool waits =
      is_async ? ptx::is_host_address(copy.to) && !memory.owner_of(copy.to) : involves_host;
  streams.enqueue(stream, [=, this](Stream& own) { memory.copy(copy, own, doer); });
  if (waits && !streams.at(stream).capture) wait_for(stream, doer->stack);
}

void Gpu::fill(const Memory::Copy& place, std::vector<uint8_t> pattern, cudaStream_t stream,
               const DoerPtr& doer) {
  streams.enqueue(stream, [=, this, pattern = std::move(pattern)](Stream& own) {
    memory.fill(place, pattern, own, doer);
  });
}

int Gpu::attribute(int number) const {
  const auto narrow = [](int64_t value) { return static_cast<int>(value); };
  const std::map<int, int> values{
      {cudaDevAttrMaxThreadsPerBlock, kMaxBlockThreads},
      {cudaDevAttrMaxBlockDimX, kMaxBlock[0]},
      {cudaDevAttrMaxBlockDimY, kMaxBlock[1]},
      {cudaDevAttrMaxBlockDimZ, kMaxBlock[2]},
      {cudaDevAttrMaxGridDimX, kMaxGrid[0]},
      {cudaDevAttrMaxGridDimY, kMaxGrid[1]},
      {cudaDevAttrMaxGridDimZ, kMaxGrid[2]},
      {cudaDevAttrMaxSharedMemoryPerBlock, 48 << 10},
      {cudaDevAttrTotalConstantMemory, 64 << 10},
      {cudaDevAttrWarpSize, ptx::kWarpSize},
      {cudaDevAttrMaxPitch, INT32_MAX},
      {cudaDevAttrMaxRegistersPerBlock, 1 << 16},
      {cudaDevAttrMaxRegistersPerMultiprocessor, 1 << 16},
      {cudaDevAttrClockRate, 1'410'000},
      {cudaDevAttrMemoryClockRate, 1'593'000},
      {cudaDevAttrGlobalMemoryBusWidth, 5120},
      {cudaDevAttrTextureAlignment, 512},
      {cudaDevAttrTexturePitchAlignment, 32},
      {cudaDevAttrSurfaceAlignment, 512},
      {cudaDevAttrMultiProcessorCount, arch.multiprocessors},
      {cudaDevAttrL2CacheSize, arch.l2_mib << 20},
      {cudaDevAttrMaxThreadsPerMultiProcessor, arch.threads_per_multiprocessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, arch.blocks_per_multiprocessor},
      {cudaDevAttrComputeCapabilityMajor, arch.number / 10},
      {cudaDevAttrComputeCapabilityMinor, arch.number % 10},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, narrow(arch.shared_per_multiprocessor())},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, narrow(arch.max_shared())},
      {cudaDevAttrReservedSharedMemoryPerBlock, narrow(arch.reserved_shared())},
      {cudaDevAttrAsyncEngineCount, 2},
      {cudaDevAttrSingleToDoublePrecisionPerfRatio, 2},
      {cudaDevAttrClusterLaunch, arch.number >= 90 ? 1 : 0}};
  constexpr std::array kPresent{cudaDevAttrGpuOverlap,
                                cudaDevAttrCanMapHostMemory,
                                cudaDevAttrConcurrentKernels,
                                cudaDevAttrUnifiedAddressing,
                                cudaDevAttrStreamPrioritiesSupported,
                                cudaDevAttrGlobalL1CacheSupported,
                                cudaDevAttrLocalL1CacheSupported,
                                cudaDevAttrManagedMemory,
                                cudaDevAttrConcurrentManagedAccess,
                                cudaDevAttrComputePreemptionSupported,
                                cudaDevAttrCanUseHostPointerForRegisteredMem,
                                cudaDevAttrCooperativeLaunch,
                                cudaDevAttrHostRegisterSupported,
                                cudaDevAttrMemoryPoolsSupported};
  // Any other attribute is of a feature that this GPU lacks.
  require(number > 0 && number < 2 * cudaDevAttrMax);
  const auto found = values.find(number);
  return found != values.end() ? found->second : narrow(std::ranges::count(kPresent, number));
}

}  // namespace kerncheck::runtime
