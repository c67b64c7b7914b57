#pragma once

#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "core/numeric/dtype.hpp"
#include "core/tensor/shape.hpp"

namespace kerncheck {

/// A tensor that owns its elements, stored densely in row-major order and little-endian. Each
/// element takes whole bytes, even in a 4-bit dtype. `bytes` is empty while there are no contents.
struct Tensor {
  DType dtype = DType::f32;
  Shape shape;
  std::vector<uint8_t> bytes;
  /// Unless it is 0, `bytes` holds only this many elements, which repeat to fill the shape. So a
  /// tensor of a giant case takes no memory.
  int64_t period = 0;

  static Tensor zeros(DType dtype, Shape shape) {
    std::vector<uint8_t> bytes(element_count(shape) * info(dtype).bytes());
    return {dtype, std::move(shape), std::move(bytes)};
  }

  [[nodiscard]] int64_t size() const { return element_count(shape); }

  /// How many elements `bytes` holds, if there are contents.
  [[nodiscard]] int64_t stored_size() const { return period == 0 ? size() : period; }

  [[nodiscard]] uint64_t bits(int64_t position) const {
    if (period != 0) [[unlikely]]
      position %= period;
    const int width = info(dtype).bytes();
    uint64_t pattern = 0;
    copy_element(&pattern, &bytes[position * width], width);
    return pattern;
  }
  void set_bits(int64_t position, uint64_t pattern) {
    const int width = info(dtype).bytes();
    copy_element(&bytes[position * width], &pattern, width);
  }

  [[nodiscard]] double value(int64_t position) const { return info(dtype).decode(bits(position)); }
  /// For an integer dtype: the exact value, which a double may not hold. A u64 wraps around.
  [[nodiscard]] int64_t integer(int64_t position) const {
    return static_cast<int64_t>(info(dtype).bits == 64
                                    ? bits(position)
                                    : static_cast<uint64_t>(static_cast<int64_t>(value(position))));
  }
  void set_value(int64_t position, double value) { set_bits(position, info(dtype).encode(value)); }

  bool operator==(const Tensor&) const = default;

 private:
  // Constant sizes compile to single moves.
  static void copy_element(void* to, const void* from, int width) {
    if (width == 4) {
      std::memcpy(to, from, 4);
    } else if (width == 2) {
      std::memcpy(to, from, 2);
    } else {
      std::memcpy(to, from, width == 8 ? 8 : 1);
    }
  }
};

}  // namespace kerncheck
