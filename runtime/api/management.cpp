// NVIDIA's management library, NVML, as far as packages use it to learn which GPU there is. One
// that finds none there takes its code path for a CPU, or for no known device.

#include <cstdio>

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

constexpr int kNvmlSuccess = 0, kNvmlInvalidArgument = 2;

struct NvmlMemory {
  uint64_t total, free, used;
};

cudaDeviceProp properties_for_nvml() {
  cudaDeviceProp properties{};
  cudaGetDeviceProperties(&properties, 0);
  return properties;
}

}  // namespace

extern "C" {

int nvmlInit() { return kNvmlSuccess; }
int nvmlInitWithFlags(unsigned /*flags*/) { return kNvmlSuccess; }
int nvmlShutdown() { return kNvmlSuccess; }
const char* nvmlErrorString(int /*status*/) { return "not on kerncheck's virtual GPU"; }

int nvmlSystemGetCudaDriverVersion(int* version) {
  *version = kDriverVersion;
  return kNvmlSuccess;
}

int nvmlDeviceGetCount(unsigned* count) {
  *count = 1;
  return kNvmlSuccess;
}

int nvmlDeviceGetHandleByIndex(unsigned index, void** device) {
  static char the_device;
  *device = &the_device;
  return index == 0 ? kNvmlSuccess : kNvmlInvalidArgument;
}

int nvmlDeviceGetName(void* /*device*/, char* name, unsigned length) {
  std::snprintf(name, length, "%s", properties_for_nvml().name);
  return kNvmlSuccess;
}

int nvmlDeviceGetUUID(void* /*device*/, char* uuid, unsigned length) {
  std::snprintf(uuid, length, "GPU-00000000-0000-0000-0000-000000000000");
  return kNvmlSuccess;
}

int nvmlDeviceGetCudaComputeCapability(void* /*device*/, int* major, int* minor) {
  const cudaDeviceProp properties = properties_for_nvml();
  *major = properties.major;
  *minor = properties.minor;
  return kNvmlSuccess;
}

int nvmlDeviceGetMemoryInfo(void* /*device*/, NvmlMemory* memory) {
  cudaMemGetInfo(&memory->free, &memory->total);
  memory->used = memory->total - memory->free;
  return kNvmlSuccess;
}

}  // extern "C"

}  // namespace kerncheck::runtime
