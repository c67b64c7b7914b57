#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "ptx/parse/module.hpp"

namespace kerncheck::ptx {

/// The 128 bytes that describe a tensor, and a box of it, to `cp.async.bulk.tensor`. Programs may
/// not look inside, so this layout is not a GPU's. Axis 0 is the innermost. The small fields have
/// the numbers that `tensormap.replace` gives them, and kernels that build a map start from zeros.
struct TensorMap {
  static constexpr size_t kMaxRank = 5;
  static constexpr int kAlignment = 64;

  enum class Element : uint8_t {
    u8,
    u16,
    u32,
    s32,
    u64,
    s64,
    f16,
    f32,
    f32_ftz,
    f64,
    bf16,
    tf32,
    tf32_ftz
  };

  uint64_t address = 0;
  uint64_t unused =
      0;  ///< CUTLASS and Triton clear a bit here, to work round a fault of some drivers.
  std::array<uint64_t, kMaxRank> sizes{};
  std::array<uint64_t, kMaxRank - 1> strides{};  ///< In bytes, from axis 1 on.
  std::array<uint32_t, kMaxRank> box{};
  std::array<uint16_t, kMaxRank> steps{};  ///< A copy takes one element in so many.
  uint8_t last_axis = 0;
  Element element = Element::u8;
  uint8_t interleave = 0;
  uint8_t swizzle = 0;  ///< Pieces of 16 bytes change places within rows of `16 << swizzle` bytes.
  uint8_t fills_with_nan = 0;
  std::array<uint8_t, 5> padding{};

  /// The element must be one of those above.
  [[nodiscard]] Type type() const;
  /// The rule of `cuTensorMapEncodeTiled` that it breaks on an H100, or an empty string.
  [[nodiscard]] std::string broken_rule() const;
};

static_assert(sizeof(TensorMap) == 128);

/// Where the byte at a shared address goes under a swizzle, which has the number of a TensorMap's.
constexpr uint64_t swizzled(uint64_t address, int swizzle) {
  return address ^ (address >> 7 & ((1U << swizzle) - 1)) << 4;
}

}  // namespace kerncheck::ptx
