// What a program may ask about the device, and set on it. There is one device.

#include <cstring>

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

void require_device(int device) { require(device == 0, cudaErrorInvalidDevice); }

std::map<int, size_t>& device_limits() {
  static auto* const limits =
      new std::map<int, size_t>{{cudaLimitStackSize, 1024},
                                {cudaLimitPrintfFifoSize, 1 << 20},
                                {cudaLimitMallocHeapSize, 8 << 20},
                                {cudaLimitDevRuntimeSyncDepth, 2},
                                {cudaLimitDevRuntimePendingLaunchCount, 2048},
                                {cudaLimitMaxL2FetchGranularity, 64},
                                {cudaLimitPersistingL2CacheSize, 0}};
  return *limits;
}

cudaDeviceProp properties_of(const Gpu& gpu) {
  using Properties = cudaDeviceProp;
  Properties all{};
  fmt::format_to_n(all.name, sizeof all.name - 1, "NVIDIA {} (kerncheck's virtual GPU)",
                   gpu.arch.model);
  all.totalGlobalMem = gpu.arch.memory_bytes();
  for (int axis = 0; axis < 3; ++axis) {
    all.maxThreadsDim[axis] = gpu.attribute(cudaDevAttrMaxBlockDimX + axis);
    all.maxGridSize[axis] = gpu.attribute(cudaDevAttrMaxGridDimX + axis);
  }
  for (const auto& [field, attribute] :
       std::initializer_list<std::pair<size_t Properties::*, cudaDeviceAttr>>{
           {&Properties::sharedMemPerBlock, cudaDevAttrMaxSharedMemoryPerBlock},
           {&Properties::sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin},
           {&Properties::sharedMemPerMultiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor},
           {&Properties::reservedSharedMemPerBlock, cudaDevAttrReservedSharedMemoryPerBlock},
           {&Properties::memPitch, cudaDevAttrMaxPitch},
           {&Properties::totalConstMem, cudaDevAttrTotalConstantMemory},
           {&Properties::textureAlignment, cudaDevAttrTextureAlignment},
           {&Properties::texturePitchAlignment, cudaDevAttrTexturePitchAlignment},
           {&Properties::surfaceAlignment, cudaDevAttrSurfaceAlignment}})
    all.*field = gpu.attribute(attribute);
  for (const auto& [field, attribute] :
       std::initializer_list<std::pair<int Properties::*, cudaDeviceAttr>>{
           {&Properties::regsPerBlock, cudaDevAttrMaxRegistersPerBlock},
           {&Properties::regsPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor},
           {&Properties::warpSize, cudaDevAttrWarpSize},
           {&Properties::maxThreadsPerBlock, cudaDevAttrMaxThreadsPerBlock},
           {&Properties::maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor},
           {&Properties::maxBlocksPerMultiProcessor, cudaDevAttrMaxBlocksPerMultiprocessor},
           {&Properties::major, cudaDevAttrComputeCapabilityMajor},
           {&Properties::minor, cudaDevAttrComputeCapabilityMinor},
           {&Properties::multiProcessorCount, cudaDevAttrMultiProcessorCount},
           {&Properties::memoryBusWidth, cudaDevAttrGlobalMemoryBusWidth},
           {&Properties::l2CacheSize, cudaDevAttrL2CacheSize},
           {&Properties::asyncEngineCount, cudaDevAttrAsyncEngineCount},
           {&Properties::canMapHostMemory, cudaDevAttrCanMapHostMemory},
           {&Properties::concurrentKernels, cudaDevAttrConcurrentKernels},
           {&Properties::unifiedAddressing, cudaDevAttrUnifiedAddressing},
           {&Properties::streamPrioritiesSupported, cudaDevAttrStreamPrioritiesSupported},
           {&Properties::globalL1CacheSupported, cudaDevAttrGlobalL1CacheSupported},
           {&Properties::localL1CacheSupported, cudaDevAttrLocalL1CacheSupported},
           {&Properties::managedMemory, cudaDevAttrManagedMemory},
           {&Properties::concurrentManagedAccess, cudaDevAttrConcurrentManagedAccess},
           {&Properties::computePreemptionSupported, cudaDevAttrComputePreemptionSupported},
           {&Properties::canUseHostPointerForRegisteredMem,
            cudaDevAttrCanUseHostPointerForRegisteredMem},
           {&Properties::cooperativeLaunch, cudaDevAttrCooperativeLaunch},
           {&Properties::hostRegisterSupported, cudaDevAttrHostRegisterSupported},
           {&Properties::memoryPoolsSupported, cudaDevAttrMemoryPoolsSupported},
           {&Properties::clusterLaunch, cudaDevAttrClusterLaunch}})
    all.*field = gpu.attribute(attribute);
  return all;
}

// CUDA 12's structure has eight more fields, each an int. This lays CUDA 13's out again around
// them.
std::string properties_for_cuda_12(const Gpu& gpu) {
  const cudaDeviceProp all = properties_of(gpu);
  std::string bytes;
  const auto add = [&](const auto& first, const auto& last) {
    bytes.resize((bytes.size() + alignof(decltype(first)) - 1) / alignof(decltype(first)) *
                 alignof(decltype(first)));
    bytes.append(reinterpret_cast<const char*>(&first),
                 reinterpret_cast<const char*>(&last) + sizeof last);
  };
  const auto add_old = [&](cudaDeviceAttr attribute) {
    const int value = gpu.attribute(attribute);
    add(value, value);
  };
  add(all.name, all.maxGridSize);
  add_old(cudaDevAttrClockRate);
  add(all.totalConstMem, all.texturePitchAlignment);
  add_old(cudaDevAttrGpuOverlap);
  add(all.multiProcessorCount, all.multiProcessorCount);
  add_old(cudaDevAttrKernelExecTimeout);
  add(all.integrated, all.canMapHostMemory);
  add_old(cudaDevAttrComputeMode);
  add(all.maxTexture1D, all.maxTexture1DMipmap);
  add_old(cudaDevAttrMaxTexture1DLinearWidth);
  add(all.maxTexture2D, all.maxSurfaceCubemapLayered);
  add(all.surfaceAlignment, all.unifiedAddressing);
  add_old(cudaDevAttrMemoryClockRate);
  add(all.memoryBusWidth, all.localL1CacheSupported);
  add(all.sharedMemPerMultiprocessor, all.hostNativeAtomicSupported);
  add_old(cudaDevAttrSingleToDoublePrecisionPerfRatio);
  add(all.pageableMemoryAccess, all.cooperativeLaunch);
  add(all.integrated, all.integrated);  // cooperativeMultiDeviceLaunch, which is also 0.
  add(all.sharedMemPerBlockOptin, all.unifiedFunctionPointers);
  return bytes;
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDevice(int* device) { return give(device, 0); }
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* /*wanted*/) {
  return give(device, 0);
}
cudaError_t cudaDriverGetVersion(int* version) { return give(version, kDriverVersion); }
cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, kDriverVersion); }
cudaError_t cudaRuntimeGetVersion_cuda12(int* version) { return give(version, 12'090); }
cudaError_t cudaGetDeviceFlags(unsigned* flags) { return give(flags, cudaDeviceMapHost); }
cudaError_t cudaDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) { return give(can, 0); }
cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* wish) {
  return give(wish, cudaFuncCachePreferNone);
}

cudaError_t cudaSetDeviceFlags(unsigned /*flags*/) { return succeed(); }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /*wish*/) { return succeed(); }
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig /*wish*/) { return succeed(); }
cudaError_t cudaCtxResetPersistingL2Cache() { return succeed(); }
cudaError_t cudaProfilerStart() { return succeed(); }
cudaError_t cudaProfilerStop() { return succeed(); }

cudaError_t cudaSetDevice(int device) {
  return runtime_call([&](Gpu&) { require_device(device); }, AfterFault::works);
}

cudaError_t cudaInitDevice(int device, unsigned /*device_flags*/, unsigned /*flags*/) {
  return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return runtime_call(
      [&](Gpu& gpu) {
        require_device(device);
        result(value) = gpu.attribute(attribute);
      },
      AfterFault::works);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return runtime_call(
      [&](Gpu& gpu) {
        require_device(device);
        result(properties) = properties_of(gpu);
      },
      AfterFault::works);
}

cudaError_t cudaGetDeviceProperties_v2(char* properties, int device) {
  return runtime_call(
      [&](Gpu& gpu) {
        require_device(device);
        std::ranges::copy(properties_for_cuda_12(gpu), &result(properties));
      },
      AfterFault::works);
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  std::snprintf(text, length, "0000:00:00.0");
  return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return runtime_call([&](Gpu&) {
    require(device_limits().contains(limit), cudaErrorUnsupportedLimit);
    result(value) = device_limits()[limit];
  });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return runtime_call([&](Gpu&) {
    require(device_limits().contains(limit), cudaErrorUnsupportedLimit);
    device_limits()[limit] = value;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return runtime_call([](Gpu& gpu) { gpu.wait_for_all(); }, AfterFault::works_in_a_search);
}

cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }

cudaError_t cudaDeviceReset() {
  const HostStack stack = HostStack::capture();
  return runtime_call(
      [&](Gpu& gpu) {
        gpu.wait_for_all();
        gpu.memory.free_all(stack);
        gpu.fault = cudaSuccess;
      },
      AfterFault::works);
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long /*flags*/,
                                    cudaDriverEntryPointQueryResult* found) {
  *function = driver_function(name);
  if (found) *found = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* found) {
  return cudaGetDriverEntryPoint(name, function, flags, found);
}

}  // extern "C"
}  // namespace kerncheck::runtime
