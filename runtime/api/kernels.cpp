// Launches, and questions about kernels.

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

cudaError_t launch_as_configured(const cudaLaunchConfig_t& launch, const void* kernel,
                                 void** arguments, bool is_result_dropped) {
  const HostStack stack = HostStack::capture();
  return runtime_call(
      [&](Gpu& gpu) {
        LaunchRequest request{&gpu.kernel_of(kernel), as_dim3(launch.gridDim),
                              as_dim3(launch.blockDim),
                              static_cast<int64_t>(launch.dynamicSmemBytes)};
        request.stack = stack;
        take_attributes(request, {launch.attrs, launch.numAttrs}, gpu);
        request.take_arguments(arguments);
        gpu.streams.enqueue(launch.stream, gpu.launch(std::move(request), is_result_dropped));
      },
      AfterFault::works_in_a_search);
}

}  // namespace

void take_attributes(LaunchRequest& request, std::span<const cudaLaunchAttribute> attributes,
                     Gpu& gpu) {
  for (const cudaLaunchAttribute& attribute : attributes) {
    const cudaLaunchAttributeValue& value = attribute.val;
    if (attribute.id == cudaLaunchAttributeCooperative)
      request.is_cooperative = value.cooperative != 0;
    if (attribute.id == cudaLaunchAttributeClusterDimension && value.clusterDim.x != 0)
      request.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    if (attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization)
      request.starts_early =
          value.programmaticStreamSerializationAllowed != 0 && gpu.arch.number >= 90;
    if (attribute.id == cudaLaunchAttributeProgrammaticEvent)
      throw Unsupported("{} is launched with a programmatic event, which the virtual GPU lacks",
                        request.kernel->short_name());
  }
}

extern "C" {

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared, cudaStream_t stream) {
  // The stub behind <<<>>> pops its configuration, calls this, and drops the result. A program that
  // calls it by hand is taken to look.
  return launch_as_configured({grid, block, shared, stream}, kernel, arguments,
                              std::exchange(has_popped_configuration(), false));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* kernel,
                                void** arguments) {
  return launch_as_configured(*launch, kernel, arguments, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared, cudaStream_t stream) {
  cudaLaunchAttribute cooperative{.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}};
  return launch_as_configured({grid, block, shared, stream, &cooperative, 1}, kernel, arguments,
                              false);
}

cudaError_t cudaGetKernel(cudaKernel_t* handle, const void* stub) {
  return runtime_call(
      [&](Gpu& gpu) {
        Kernel* kernel = &gpu.kernel_of(stub);
        result(handle) = reinterpret_cast<cudaKernel_t>(gpu.kernels[kernel] = kernel);
      },
      AfterFault::works);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* handle, const void* stub) {
  return cudaGetKernel(reinterpret_cast<cudaKernel_t*>(handle), stub);
}

cudaError_t cudaFuncGetName(const char** name, const void* kernel) {
  return runtime_call([&](Gpu& gpu) { result(name) = gpu.kernel_of(kernel).entry().c_str(); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* handle) {
  return runtime_call([&](Gpu& gpu) {
    Kernel& kernel = gpu.kernel_of(handle);
    const Kernel::Code& code = kernel.code();
    const int registers = kernel.registers().value_or(kUsualRegisters);
    result(attributes) = {
        .sharedSizeBytes = static_cast<size_t>(code.static_shared()),
        .maxThreadsPerBlock =
            static_cast<int>(std::min<int64_t>(code.max_threads, max_threads_with(registers))),
        .numRegs = registers,
        .ptxVersion = code.virtual_arch,
        .binaryVersion = gpu.arch.number,
        .maxDynamicSharedSizeBytes = static_cast<int>(kernel.dynamic_shared_limit()),
        .preferredShmemCarveout = -1};
  });
}

cudaError_t cudaFuncSetAttribute(const void* handle, cudaFuncAttribute attribute, int value) {
  return runtime_call([&](Gpu& gpu) {
    Kernel& kernel = gpu.kernel_of(handle);
    // Triton tries an attribute of later drivers first, and sets the size only if that fails.
    require(attribute >= cudaFuncAttributeMaxDynamicSharedMemorySize &&
            attribute < cudaFuncAttributeMax);
    if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed)
      kernel.max_cluster = value != 0 ? kMaxCluster : kMaxPortableCluster;
    if (attribute >= cudaFuncAttributeRequiredClusterWidth &&
        attribute <= cudaFuncAttributeRequiredClusterDepth && value > 1)
      throw Unsupported(
          "{} is given its cluster's size by cudaFuncSetAttribute, which the virtual GPU lacks",
          kernel.short_name());
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return;
    require(value >= 0 && value + kernel.code().static_shared() <= gpu.arch.max_shared());
    kernel.max_dynamic_shared = value;
  });
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute,
                                            int value, int /*device*/) {
  return cudaFuncSetAttribute(kernel, attribute, value);
}

cudaError_t cudaFuncSetCacheConfig(const void* /*kernel*/, cudaFuncCache /*wish*/) {
  return succeed();
}

cudaError_t cudaFuncSetSharedMemConfig(const void* /*kernel*/, cudaSharedMemConfig /*wish*/) {
  return succeed();
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t shared) {
  return runtime_call([&](Gpu& gpu) {
    require(threads > 0);
    result(blocks) =
        gpu.launcher.resident_blocks(gpu.kernel_of(kernel), threads, static_cast<int64_t>(shared));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int threads, size_t shared,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* shared, const void* handle,
                                                      int blocks, int /*threads*/) {
  return runtime_call([&](Gpu& gpu) {
    Kernel& kernel = gpu.kernel_of(handle);
    require(blocks > 0);
    const int64_t share =
        gpu.arch.shared_per_multiprocessor() / blocks - gpu.arch.reserved_shared();
    result(shared) = std::clamp<int64_t>(share - kernel.code().static_shared(), 0,
                                         kernel.dynamic_shared_limit());
  });
}

}  // extern "C"
}  // namespace kerncheck::runtime
