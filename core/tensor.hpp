#pragma once

#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace kerncheck {

/// Dense row-major elements, little-endian. A tensor with no contents yet has no bytes.
struct Tensor {
  DType dtype = DType::f32;
  Shape shape;
  std::vector<uint8_t> bytes;

  static Tensor zeros(DType dtype, Shape shape) {
    std::vector<uint8_t> bytes(element_count(shape) * info(dtype).bytes());
    return {dtype, std::move(shape), std::move(bytes)};
  }

  [[nodiscard]] int64_t size() const { return element_count(shape); }

  [[nodiscard]] uint64_t bits(int64_t position) const {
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
