#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace kerncheck {

/// Allocates and copies the memory in which real machine code finds its tensors: a GPU's, or this
/// process's. Failures throw Unsupported.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  virtual ~DeviceMemory() = default;

  [[nodiscard]] virtual uint64_t allocate(size_t bytes) const = 0;
  virtual void release(uint64_t address) const = 0;
  virtual void upload(uint64_t to, const std::vector<uint8_t>& bytes) const = 0;
  virtual void download(std::vector<uint8_t>& bytes, uint64_t from) const = 0;
};

}  // namespace kerncheck
