#pragma once

#include <cstdint>
#include <string>

#include "core/tensor/view.hpp"
#include "ptx/device/launch.hpp"
#include "ptx/device/tracked_bytes.hpp"
#include "ptx/parse/module.hpp"

namespace kerncheck::ptx {

struct Allocation;

/// A named view of memory: which addresses a kernel may use, and where the byte at each is stored.
/// Every bounds check is against a region, so an access between two rows of a strided tensor is
/// caught although it lies inside the allocation. Each allocation has one region at a time, and a
/// launch makes one for each of its kernel's shared, local and parameter variables.
struct Region {
  /// An access keeps 32-bit offsets, so a larger region is accessed in segments of this many bits.
  static constexpr int kSegmentBits = 31;

  std::string name;
  Space space = Space::global;
  uint64_t address = 0;  ///< Of the first element.
  int element_bytes = 1;
  View view;
  int64_t base_offset = 0;  ///< Where the first element is stored.
  /// Only the elements are stored, in row-major order, so that a huge stride costs nothing.
  /// Otherwise the gaps are stored too, and offsets in storage follow addresses.
  bool is_packed = false;
  bool is_segmented = false;  ///< Its storage is longer than one segment.
  bool read_only = false;
  bool is_dynamic = false;           ///< Shared memory whose size the launch gives.
  const Buffer* buffer = nullptr;    ///< Set for a tensor of a case.
  Allocation* allocation = nullptr;  ///< Null for a kernel's own variable.
  TrackedBytes* memory = nullptr;  ///< Null for shared and local memory: blocks and warps hold it.
  uint32_t index = 0;              ///< Its position among the regions of the latest launch.

  /// 0 for a kernel's own variable.
  [[nodiscard]] uint64_t allocation_address() const;
  [[nodiscard]] uint64_t span_bytes() const {
    return static_cast<uint64_t>(view.span() * element_bytes);
  }
  /// Where the first byte of `run` is stored.
  [[nodiscard]] int64_t storage_offset(const View::Run& run) const {
    return base_offset + (is_packed ? run.position : run.offset) * element_bytes;
  }
  /// Where the byte at address `at` is stored, or -1 in a gap or outside.
  [[nodiscard]] int64_t storage_offset(uint64_t at) const {
    if (at - address >= span_bytes()) return -1;
    const auto offset = static_cast<int64_t>(at - address);
    const auto run = view.run_at(offset / element_bytes);
    return run ? storage_offset(*run) + offset - run->offset * element_bytes : -1;
  }
};

/// One piece of a Device's memory, which lasts from launch to launch: what `cudaMalloc` returns, a
/// module's `__device__` or `__constant__` variable, or a tensor of a case.
struct Allocation {
  uint64_t address = 0;  ///< Of its first byte, as the host knows it.
  TrackedBytes bytes;
  Region region;
  bool is_variable = false;
  bool is_freed = false;  ///< It is kept for a while with no bytes, so that a finding can name it.
  bool is_blank = false;  ///< It started undefined, and nothing has stored to it since.
  /// The latest store to it by a finished launch. If a later kernel reads bytes that were never
  /// written, that line may be the one which missed them.
  Site last_store;
};

inline uint64_t Region::allocation_address() const { return allocation ? allocation->address : 0; }

}  // namespace kerncheck::ptx
