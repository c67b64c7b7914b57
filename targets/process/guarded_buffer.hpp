#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/results/finding.hpp"
#include "ptx/device/launch.hpp"
#include "targets/process/device_memory.hpp"

namespace kerncheck {

/// A tensor in a device's memory, with a known pattern around it and in its gaps. The pattern is a
/// NaN in every format of 16 bits or more, so a stray load spoils the result and a stray store
/// shows.
class GuardedBuffer {
 public:
  static constexpr int64_t kGuardBytes = 4096;

  /// Returns the first element's address. Buffers with different `seed`s get different patterns,
  /// and between an odd and an even seed every byte differs.
  uint64_t upload(const DeviceMemory& memory, const ptx::Buffer& buffer, size_t seed);
  /// Fills `contents`, and returns a defect if a guard or an input has changed.
  std::optional<Defect> download(const DeviceMemory& memory, const ptx::Buffer& buffer,
                                 Tensor& contents);
  /// Whether an element still held the pattern at the latest download.
  [[nodiscard]] bool untouched(int64_t position) const { return untouched_[position]; }

 private:
  // Only memory near an element is filled and read, since a vast stride leaves gigabytes between.
  struct Window {
    int64_t offset = 0;
    std::vector<uint8_t> bytes;
    std::vector<int64_t> positions;
  };

  uint64_t allocation_ = 0;
  int64_t capacity_ = 0;
  uint64_t first_ = 0;
  std::vector<int64_t> offsets_;  // Of each element from the first, in bytes.
  std::vector<Window> windows_;
  std::vector<bool> untouched_;
};

}  // namespace kerncheck
