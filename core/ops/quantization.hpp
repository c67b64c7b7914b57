#pragma once

#include <span>

#include "core/ops/op_def.hpp"

namespace kerncheck {

/// Maps each element of a quantized tensor to the position of its scale or zero point. There may be
/// one of those for the whole tensor, for each channel, or for each block along an axis.
class Granularity {
 public:
  /// For `quantize` and `dequantize`. Throws InputError where the shapes do not fit.
  Granularity(const Shape& tensor, const Shape& scales, const Attributes& attributes);
  /// For the scale or zero point that is input `which` of a `qmatmul`.
  Granularity(std::span<const Shape> inputs, size_t which, const Attributes& attributes);

  [[nodiscard]] int64_t at(int64_t position) const {
    if (block_ == 1) return map_.at(position);
    return map_.at(blocks_.at(rows_.row_of(position), rows_.place_of(position) / block_));
  }

 private:
  void fit(Shape tensor, const Shape& scales, std::optional<size_t> channel_axis, size_t block_axis,
           int64_t block);

  Rows rows_{1, 1, 1}, blocks_{1, 1, 1};
  int64_t block_ = 1;
  IndexMap map_;
};

}  // namespace kerncheck
