#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace kerncheck {

/// Where a kernel's tensors lie: a GPU's memory, or this process's. Failures throw Unsupported.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  [[nodiscard]] virtual uint64_t allocate(size_t bytes) const = 0;
  virtual void release(uint64_t address) const = 0;
  virtual void upload(uint64_t to, const std::vector<uint8_t>& bytes) const = 0;
  virtual void download(std::vector<uint8_t>& bytes, uint64_t from) const = 0;
};

}  // namespace kerncheck
