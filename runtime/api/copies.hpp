#pragma once
// What copies on a stream and copies in a graph have in common.

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {

/// An end that `kind` calls the device's must be memory that CUDA knows. With unified addressing,
/// the other end may be any.
inline void require_direction(const Gpu& gpu, const Memory::Copy& copy, cudaMemcpyKind kind) {
  require(kind >= cudaMemcpyHostToHost && kind <= cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  if (kind == cudaMemcpyDefault || copy.width == 0 || copy.height == 0) return;
  const auto suits = [&](uint64_t address, bool is_devices) {
    return !is_devices || !ptx::is_host_address(address) ||
           gpu.memory.device.find(address) != nullptr;
  };
  require(suits(copy.to, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice) &&
          suits(copy.from, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice));
}

/// A copy in three dimensions, plane by plane.
inline std::vector<Memory::Copy> planes_of(const cudaMemcpy3DParms& copy) {
  require(!copy.srcArray && !copy.dstArray);
  const auto start = [](const cudaPitchedPtr& memory, const cudaPos& corner, size_t plane) {
    return address_of(memory.ptr) + ((corner.z + plane) * memory.ysize + corner.y) * memory.pitch +
           corner.x;
  };
  std::vector<Memory::Copy> planes;
  planes.reserve(copy.extent.depth);
  for (size_t plane = 0; plane < copy.extent.depth; ++plane) {
    planes.push_back({start(copy.dstPtr, copy.dstPos, plane),
                      start(copy.srcPtr, copy.srcPos, plane), copy.extent.width, copy.extent.height,
                      copy.dstPtr.pitch, copy.srcPtr.pitch});
  }
  return planes;
}

}  // namespace kerncheck::runtime
