// Allocating and freeing. Every allocation has its exact size, and no address is soon used again.

#include <dlfcn.h>

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

using Kind = Memory::Kind;

constexpr size_t kPitchAlignment = 512;

cudaError_t allocate_as(Kind kind, void** pointer, size_t bytes) {
  const HostStack stack = HostStack::capture();
  return runtime_call(
      [&](Gpu& gpu) { result(pointer) = pointer_to(gpu.memory.allocate(bytes, kind, stack)); });
}

// PyTorch frees each tensor here only because its cache is turned off. On a GPU that would wait for
// nothing.
bool is_pytorchs(void* caller) {
  Dl_info found{};
  return dladdr(caller, &found) != 0 &&
         std::string_view(found.dli_fname).ends_with("/libc10_cuda.so");
}

// Memory from a pool is like any other here, so all pools are one.
cudaMemPool_t the_pool() {
  static char pool;
  return reinterpret_cast<cudaMemPool_t>(&pool);
}

cudaError_t require_managed(const void* pointer) {
  return runtime_call([&](Gpu& gpu) {
    require(gpu.memory.owner_of(address_of(pointer)) && ptx::is_host_address(address_of(pointer)));
  });
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate_as(Kind::device, pointer, bytes);
}
cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return allocate_as(Kind::pinned, pointer, bytes);
}
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return cudaMallocHost(pointer, bytes);
}
cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate_as(Kind::managed, pointer, bytes);
}
cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(pointer, bytes);
}
cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t /*pool*/,
                                    cudaStream_t /*stream*/) {
  return cudaMalloc(pointer, bytes);
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + kPitchAlignment - 1) / kPitchAlignment * kPitchAlignment;
  return cudaMalloc(pointer, *pitch * height);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
  *pointer = {.xsize = extent.width, .ysize = extent.height};
  return cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width,
                         extent.height * extent.depth);
}

cudaError_t cudaFree(void* pointer) {
  static void* pytorch = nullptr;
  void* const caller = __builtin_return_address(0);
  const HostStack stack = HostStack::capture();
  return runtime_call(
      [&](Gpu& gpu) {
        if (caller != pytorch && is_pytorchs(caller)) pytorch = caller;
        if (pointer && caller != pytorch) gpu.wait_for_all();
        gpu.memory.free(address_of(pointer), {Kind::device, Kind::managed}, stack);
      },
      AfterFault::works);
}

// The memory must not be in use on any stream that this one has not waited for.
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  const DoerPtr doer = host_call("cudaFreeAsync");
  return runtime_call(
      [&](Gpu& gpu) {
        // A graph may be launched many times, so what it allocates is kept.
        if (!pointer || gpu.streams.at(stream).capture) return;
        gpu.streams.enqueue(stream, [&](Stream& own) {
          if (ptx::Allocation* allocation = gpu.memory.owner_of(address_of(pointer)))
            gpu.memory.touch(*allocation, {{0, allocation->bytes.size()}}, true, own, doer);
          gpu.memory.free(address_of(pointer), {Kind::device}, doer->stack);
        });
      },
      AfterFault::works);
}

cudaError_t cudaFreeHost(void* pointer) {
  const HostStack stack = HostStack::capture();
  return runtime_call(
      [&](Gpu& gpu) {
        gpu.wait_for_all();
        gpu.memory.free(address_of(pointer), {Kind::pinned}, stack);
      },
      AfterFault::works);
}

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned /*flags*/) {
  const HostStack stack = HostStack::capture();
  return runtime_call([&](Gpu& gpu) { gpu.memory.register_host(pointer, bytes, stack); });
}

cudaError_t cudaHostUnregister(void* pointer) {
  const HostStack stack = HostStack::capture();
  return runtime_call(
      [&](Gpu& gpu) {
        require(gpu.memory.owner_of(address_of(pointer)), cudaErrorHostMemoryNotRegistered);
        gpu.memory.free(address_of(pointer), {Kind::registered}, stack);
      },
      AfterFault::works);
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* pointer, unsigned /*flags*/) {
  *on_device = pointer;
  return require_managed(pointer);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return runtime_call(
      [&](Gpu& gpu) {
        const ptx::Allocation* owner = gpu.memory.owner_of(address_of(pointer));
        const Kind kind = owner ? gpu.memory.record_of(owner->address).kind : Kind::registered;
        void* same = pointer_to(address_of(pointer));
        // CUDA 12's structure ends after these fields.
        result(attributes).type = !owner                  ? cudaMemoryTypeUnregistered
                                  : kind == Kind::device  ? cudaMemoryTypeDevice
                                  : kind == Kind::managed ? cudaMemoryTypeManaged
                                                          : cudaMemoryTypeHost;
        attributes->device = owner ? 0 : cudaInvalidDeviceId;
        attributes->devicePointer = owner ? same : nullptr;
        attributes->hostPointer = kind == Kind::device ? nullptr : same;
      },
      AfterFault::works);
}

cudaError_t cudaMemGetInfo(size_t* unused, size_t* total) {
  return runtime_call([&](Gpu& gpu) {
    if (total) *total = gpu.arch.memory_bytes();
    if (unused) *unused = gpu.arch.memory_bytes() - gpu.memory.bytes_in_use();
  });
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t /*bytes*/, cudaMemLocation /*to*/,
                                 unsigned /*flags*/, cudaStream_t /*stream*/) {
  return require_managed(pointer);
}
cudaError_t cudaMemAdvise(const void* pointer, size_t /*bytes*/, cudaMemoryAdvise /*advice*/,
                          cudaMemLocation /*place*/) {
  return require_managed(pointer);
}
cudaError_t cudaMemPrefetchAsync_v2(const void* pointer) { return require_managed(pointer); }
cudaError_t cudaMemAdvise_v2(const void* pointer) { return require_managed(pointer); }
cudaError_t cudaStreamAttachMemAsync(cudaStream_t /*stream*/, void* pointer, size_t /*bytes*/,
                                     unsigned /*flags*/) {
  return require_managed(pointer);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int /*device*/) {
  return give(pool, the_pool());
}
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int /*device*/) {
  return give(pool, the_pool());
}
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*wishes*/) {
  return give(pool, the_pool());
}
cudaError_t cudaMemPoolDestroy(cudaMemPool_t /*pool*/) { return succeed(); }
cudaError_t cudaDeviceSetMemPool(int /*device*/, cudaMemPool_t /*pool*/) { return succeed(); }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t /*pool*/, size_t /*bytes*/) { return succeed(); }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
  return succeed();
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr attribute,
                                    void* value) {
  return runtime_call([&](Gpu& gpu) {
    if (attribute < cudaMemPoolAttrReleaseThreshold) {
      result(static_cast<int*>(value)) = 1;
    } else {
      result(static_cast<uint64_t*>(value)) =
          attribute == cudaMemPoolAttrReleaseThreshold ? 0 : gpu.memory.bytes_in_use();
    }
  });
}

}  // extern "C"
}  // namespace kerncheck::runtime
