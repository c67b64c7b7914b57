// Copies and fills, of plain memory and of variables.

#include "runtime/api/copies.hpp"

namespace kerncheck::runtime {
namespace {

cudaError_t copy_rows(const char* call, const Memory::Copy& copy, cudaMemcpyKind kind,
                      cudaStream_t stream, bool is_async) {
  const DoerPtr doer = host_call(call);
  return runtime_call([&](Gpu& gpu) {
    require(copy.height <= 1 || copy.width <= std::min(copy.to_pitch, copy.from_pitch),
            cudaErrorInvalidPitchValue);
    require_direction(gpu, copy, kind);
    gpu.copy(copy, stream, is_async, doer);
  });
}

cudaError_t copy_planes(const char* call, const cudaMemcpy3DParms* given, cudaStream_t stream,
                        bool is_async) {
  std::vector<Memory::Copy> planes;
  cudaError_t status = runtime_call([&](Gpu&) { planes = planes_of(result(given)); });
  for (size_t i = 0; i < planes.size() && status == cudaSuccess; ++i)
    status = copy_rows(call, planes[i], given->kind, stream, is_async);
  return status;
}

cudaError_t fill_rows(const char* call, const Memory::Copy& place, int value, cudaStream_t stream) {
  const DoerPtr doer = host_call(call);
  return runtime_call([&](Gpu& gpu) {
    require(place.height <= 1 || place.width <= place.to_pitch);
    gpu.fill(place, {static_cast<uint8_t>(value)}, stream, doer);
  });
}

std::pair<uint64_t, uint64_t> place_of_symbol(Gpu& gpu, const void* symbol) {
  const auto found = gpu.variables.find(symbol);
  require(found != gpu.variables.end(), cudaErrorInvalidSymbol);
  return gpu.place_of(*found->second.module, found->second.name);
}

// `side` says which end of the copy the symbol is.
cudaError_t copy_symbol(const char* call, const void* symbol, size_t offset, Memory::Copy copy,
                        uint64_t Memory::Copy::* side, cudaMemcpyKind kind, cudaStream_t stream,
                        bool is_async) {
  const cudaError_t status =
      runtime_call([&](Gpu& gpu) { copy.*side = place_of_symbol(gpu, symbol).first + offset; });
  return status != cudaSuccess ? status : copy_rows(call, copy, kind, stream, is_async);
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return copy_rows("cudaMemcpy", {address_of(to), address_of(from), bytes}, kind, nullptr, false);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy_rows("cudaMemcpyAsync", {address_of(to), address_of(from), bytes}, kind, stream,
                   true);
}

cudaError_t cudaMemcpyPeer(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                           size_t bytes) {
  return cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToDevice);
}

cudaError_t cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                                size_t bytes, cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  return copy_rows("cudaMemcpy2D",
                   {address_of(to), address_of(from), width, height, to_pitch, from_pitch}, kind,
                   nullptr, false);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return copy_rows("cudaMemcpy2DAsync",
                   {address_of(to), address_of(from), width, height, to_pitch, from_pitch}, kind,
                   stream, true);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return copy_planes("cudaMemcpy3D", copy, nullptr, false);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return copy_planes("cudaMemcpy3DAsync", copy, stream, true);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return copy_symbol("cudaMemcpyToSymbol", symbol, offset, {0, address_of(from), bytes},
                     &Memory::Copy::to, kind, nullptr, false);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_symbol("cudaMemcpyToSymbolAsync", symbol, offset, {0, address_of(from), bytes},
                     &Memory::Copy::to, kind, stream, true);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return copy_symbol("cudaMemcpyFromSymbol", symbol, offset, {address_of(to), 0, bytes},
                     &Memory::Copy::from, kind, nullptr, false);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_symbol("cudaMemcpyFromSymbolAsync", symbol, offset, {address_of(to), 0, bytes},
                     &Memory::Copy::from, kind, stream, true);
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return runtime_call(
      [&](Gpu& gpu) { result(pointer) = pointer_to(place_of_symbol(gpu, symbol).first); });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return runtime_call([&](Gpu& gpu) { result(bytes) = place_of_symbol(gpu, symbol).second; });
}

// The host waits only for a fill of its own memory.
cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  const cudaError_t status = fill_rows("cudaMemset", {address_of(to), 0, bytes}, value, nullptr);
  return status == cudaSuccess && ptx::is_host_address(address_of(to))
             ? cudaStreamSynchronize(nullptr)
             : status;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return fill_rows("cudaMemsetAsync", {address_of(to), 0, bytes}, value, stream);
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return fill_rows("cudaMemset2D", {address_of(to), 0, width, height, pitch}, value, nullptr);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill_rows("cudaMemset2DAsync", {address_of(to), 0, width, height, pitch}, value, stream);
}

}  // extern "C"
}  // namespace kerncheck::runtime
