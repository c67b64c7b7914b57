// The driver's memory, streams and events. Most are the runtime's under another name.

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

void** as_pointer(CUdeviceptr* address) { return reinterpret_cast<void**>(address); }

template <class T>
CUresult fill_with(CUdeviceptr to, T value, size_t count, CUstream stream) {
  const DoerPtr doer = host_call("cuMemset");
  const auto* bytes = reinterpret_cast<const uint8_t*>(&value);
  return driver_call([&](Gpu& gpu) {
    gpu.fill({to, 0, count * sizeof value}, {bytes, bytes + sizeof value}, stream, doer);
  });
}

}  // namespace

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return bytes == 0 ? CUDA_ERROR_INVALID_VALUE : as_driver(cudaMalloc, as_pointer(address), bytes);
}
CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return as_driver(cudaMallocAsync, as_pointer(address), bytes, stream);
}
CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return as_driver(cudaMallocManaged, as_pointer(address), bytes, flags);
}
CUresult cuMemAllocPitch(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                         unsigned /*element*/) {
  return as_driver(cudaMallocPitch, as_pointer(address), pitch, width, height);
}
CUresult cuMemAllocHost(void** pointer, size_t bytes) {
  return as_driver(cudaMallocHost, pointer, bytes);
}
CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return as_driver(cudaHostAlloc, pointer, bytes, flags);
}
CUresult cuMemHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return as_driver(cudaHostRegister, pointer, bytes, flags);
}
CUresult cuMemHostUnregister(void* pointer) { return as_driver(cudaHostUnregister, pointer); }
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned flags) {
  return as_driver(cudaHostGetDevicePointer, as_pointer(address), pointer, flags);
}
CUresult cuMemFree(CUdeviceptr address) { return as_driver(cudaFree, pointer_to(address)); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return as_driver(cudaFreeAsync, pointer_to(address), stream);
}
CUresult cuMemFreeHost(void* pointer) { return as_driver(cudaFreeHost, pointer); }
CUresult cuMemGetInfo(size_t* unused, size_t* total) {
  return as_driver(cudaMemGetInfo, unused, total);
}

CUresult cuMemGetAddressRange(CUdeviceptr* first, size_t* bytes, CUdeviceptr address) {
  return driver_call([&](Gpu& gpu) {
    const ptx::Allocation* owner = gpu.memory.owner_of(address);
    require(owner != nullptr, cudaErrorSymbolNotFound);
    if (first) *first = owner->address;
    if (bytes) *bytes = owner->bytes.size();
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return driver_call(
      [&](Gpu& gpu) {
        // A pointer that has strayed or been freed is left for the kernel to be caught with.
        const ptx::Allocation* owner = gpu.memory.device.find(address);
        require(owner != nullptr);
        const Memory::Kind kind = gpu.memory.record_of(owner->address).kind;
        const bool is_managed = kind == Memory::Kind::managed;
        const auto set = [value](auto answer) { std::memcpy(value, &answer, sizeof answer); };
        switch (attribute) {
          case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
            return set(address);
          case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
            return set(kind == Memory::Kind::device || is_managed ? CU_MEMORYTYPE_DEVICE
                                                                  : CU_MEMORYTYPE_HOST);
          case CU_POINTER_ATTRIBUTE_IS_MANAGED:
            return set(is_managed);
          case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
            return set(0);
          case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
            return set(owner->address);
          case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
            return set(owner->bytes.size());
          default:
            throw Unsupported("the virtual GPU lacks attribute {} of cuPointerGetAttribute",
                              static_cast<int>(attribute));
        }
      },
      AfterFault::works);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return as_driver(cudaMemcpy, pointer_to(to), pointer_to(from), bytes, cudaMemcpyDefault);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return as_driver(cudaMemcpyAsync, pointer_to(to), pointer_to(from), bytes, cudaMemcpyDefault,
                   stream);
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return cuMemcpy(to, address_of(from), bytes);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return cuMemcpy(address_of(to), from, bytes);
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return cuMemcpy(to, from, bytes);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(to, address_of(from), bytes, stream);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(address_of(to), from, bytes, stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return fill_with(to, value, count, nullptr);
}
CUresult cuMemsetD16(CUdeviceptr to, unsigned short value, size_t count) {
  return fill_with(to, value, count, nullptr);
}
CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return fill_with(to, value, count, nullptr);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill_with(to, value, count, stream);
}
CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill_with(to, value, count, stream);
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill_with(to, value, count, stream);
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return as_driver(cudaStreamCreateWithFlags, stream, flags);
}
CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  return as_driver(cudaStreamCreateWithPriority, stream, flags, priority);
}
CUresult cuStreamDestroy(CUstream stream) { return as_driver(cudaStreamDestroy, stream); }
CUresult cuStreamSynchronize(CUstream stream) { return as_driver(cudaStreamSynchronize, stream); }
CUresult cuStreamQuery(CUstream stream) { return as_driver(cudaStreamQuery, stream); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return as_driver(cudaStreamWaitEvent, stream, event, flags);
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return as_driver(cudaStreamIsCapturing, stream,
                   reinterpret_cast<cudaStreamCaptureStatus*>(status));
}
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return as_driver(cudaLaunchHostFunc, stream, function, data);
}
CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return as_driver(cudaEventCreateWithFlags, event, flags);
}
CUresult cuEventDestroy(CUevent event) { return as_driver(cudaEventDestroy, event); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return as_driver(cudaEventRecord, event, stream);
}
CUresult cuEventSynchronize(CUevent event) { return as_driver(cudaEventSynchronize, event); }
CUresult cuEventQuery(CUevent event) { return as_driver(cudaEventQuery, event); }
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return as_driver(cudaEventElapsedTime, milliseconds, start, end);
}

}  // extern "C"
}  // namespace kerncheck::runtime
