#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/view.hpp"
#include "ptx/launch.hpp"
#include "ptx/registers.hpp"

namespace kerncheck::ptx {

// Every buffer and symbol sits in the middle of a window of its own, so an address that strays
// either way still tells which one it came from. Windows for shared, local, constant and parameter
// memory fit in 32 bits and are valid generic addresses as they are.
inline constexpr int kNearWindowBits = 20;
inline constexpr int kFarWindowBits = 42;
inline constexpr size_t kMaxRegions = (size_t{1} << (32 - kNearWindowBits)) - 1;
inline constexpr int64_t kMaxNearBytes = int64_t{1} << (kNearWindowBits - 1);

constexpr uint64_t region_address(size_t index, Space space) {
  return (2 * index + 3) << ((space == Space::global ? kFarWindowBits : kNearWindowBits) - 1);
}

/// Bytes, with which of their bits are undefined.
struct Arena {
  /// Lanes that take no part in an access read from offset 0, so this much is always there.
  static constexpr size_t kSlack = 32;

  std::vector<uint8_t> data;
  std::vector<uint8_t> undefined;  ///< Empty while every bit is defined.
  /// Empty until an undefined value is stored. For a byte never written, `pc` is kNever.
  std::vector<Origin> origins;

  static constexpr uint32_t kNever = Origin::kNone - 1;

  void reset_undefined(size_t bytes);
  void reset_defined(const std::vector<uint8_t>& contents, size_t bytes);
  void set_undefined_bits(size_t offset, uint8_t bits, Origin origin);
  [[nodiscard]] bool was_written(size_t offset) const {
    return !origins.empty() && origins[offset].pc != kNever;
  }
};

/// A buffer or a symbol. Only its elements are stored, however far apart its strides put them.
struct Region {
  uint32_t index = 0;
  std::string name;
  Space space = Space::global;
  uint64_t address = 0;
  int element_bytes = 1;
  View view;
  bool read_only = false;
  const Buffer* buffer = nullptr;  ///< Null for a symbol.
  int64_t arena_offset = 0;
  Arena arena;  ///< Unused for shared and local memory, which blocks and warps hold.

  [[nodiscard]] uint64_t span_bytes() const {
    return static_cast<uint64_t>(view.span() * element_bytes);
  }
  /// Where the byte at `at` is stored, or -1 in a gap or outside.
  [[nodiscard]] int64_t storage_offset(uint64_t at) const;
};

/// The regions of one launch: the program's symbols, then the launch's buffers.
class Memory {
 public:
  void reset(const Program& program, const Launch& launch);

  [[nodiscard]] Region* region_at(uint64_t address);
  [[nodiscard]] const std::vector<Region>& regions() const { return regions_; }
  [[nodiscard]] const std::vector<uint8_t>& parameters() const { return parameters_; }

 private:
  std::vector<Region> regions_;
  std::vector<uint8_t> parameters_;
};

}  // namespace kerncheck::ptx
