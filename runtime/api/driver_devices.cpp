// The driver's devices and contexts. There is one of each.

#include <dlfcn.h>

#include <filesystem>

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

CUcontext the_context() {
  static char context;
  return reinterpret_cast<CUcontext>(&context);
}

template <class T, class Value>
CUresult give_from_driver(T* to, Value value) {
  return as_driver(give<T, Value>, to, value);
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return give_from_driver(version, kDriverVersion); }
CUresult cuDeviceGetCount(int* count) { return give_from_driver(count, 1); }

CUresult cuDeviceGet(CUdevice* device, int number) {
  return number == 0 ? give_from_driver(device, 0) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return as_driver(cudaDeviceGetAttribute, value, static_cast<cudaDeviceAttr>(attribute), device);
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  cudaDeviceProp properties{};
  const CUresult status = as_driver(cudaGetDeviceProperties, &properties, device);
  std::snprintf(name, length, "%s", properties.name);
  return status;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice /*device*/) {
  return give_from_driver(uuid, CUuuid{});
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  return as_driver(cudaMemGetInfo, nullptr, bytes);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return give_from_driver(context, the_context());
}
CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxSetFlags(CUdevice /*device*/, unsigned /*flags*/) {
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned* flags, int* is_active) {
  *flags = 0;
  return give_from_driver(is_active, 1);
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* /*wishes*/, unsigned /*flags*/,
                     CUdevice /*device*/) {
  return give_from_driver(context, the_context());
}
CUresult cuCtxCreate_v2(CUcontext* context) { return give_from_driver(context, the_context()); }
CUresult cuCtxDestroy(CUcontext /*context*/) { return cuCtxSynchronize(); }
CUresult cuCtxGetCurrent(CUcontext* context) { return give_from_driver(context, the_context()); }
CUresult cuCtxSetCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* context) {
  return context ? cuCtxGetCurrent(context) : CUDA_SUCCESS;
}
CUresult cuCtxGetDevice(CUdevice* device) { return give_from_driver(device, 0); }
CUresult cuCtxGetApiVersion(CUcontext /*context*/, unsigned* version) {
  return give_from_driver(version, 3020U);
}
CUresult cuCtxSynchronize() { return as_driver(cudaDeviceSynchronize); }
CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  return as_driver(cudaDeviceGetLimit, value, static_cast<cudaLimit>(limit));
}
CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  return as_driver(cudaDeviceSetLimit, static_cast<cudaLimit>(limit), value);
}
CUresult cuStreamGetCtx(CUstream /*stream*/, CUcontext* context) {
  return cuCtxGetCurrent(context);
}

// The driver logs nothing here.
CUresult cuLogsRegisterCallback(CUlogsCallback /*function*/, void* /*data*/,
                                CUlogsCallbackHandle* /*handle*/) {
  return CUDA_SUCCESS;
}
CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle /*handle*/) { return CUDA_SUCCESS; }

CUresult cuGetProcAddress(const char* name, void** function, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* found) {
  *function = driver_function(name);
  if (found)
    *found = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

// Only NVIDIA's own runtime and libraries ask for these undocumented tables.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*name*/) {
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  const std::string file =
      std::filesystem::path(caller.dli_fname ? caller.dli_fname : "the program").filename();
  // The compilers manage without.
  if (file.starts_with("libnvrtc") || file.starts_with("libnvJitLink"))
    return CUDA_ERROR_NOT_SUPPORTED;
  return driver_call([&](Gpu&) {
    throw Unsupported(
        "{} has the CUDA runtime linked in statically, and the virtual GPU cannot replace it; if "
        "it is yours, build it under `kerncheck run`, or with nvcc -cudart shared",
        file);
  });
}

}  // extern "C"
}  // namespace kerncheck::runtime
