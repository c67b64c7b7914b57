#include "ptx/device/tensor_map.hpp"

#include <fmt/core.h>

namespace kerncheck::ptx {

Type TensorMap::type() const {
  constexpr std::array kNames{"u8",  "u16", "u32", "s32",  "u64", "s64", "f16",
                              "f32", "f32", "f64", "bf16", "f32", "f32"};
  return parse_type(kNames[static_cast<size_t>(element)]).value_or(kB32);
}

// The rules are those of the driver's reference. That also says that each stride spans the axes
// within it, but Pallas passes smaller ones to real drivers.
std::string TensorMap::broken_rule() const {
  if (last_axis >= kMaxRank) return "its rank is not from 1 to 5";
  if (element > Element::tf32_ftz || interleave > 2 || swizzle > 3 || fills_with_nan > 1)
    return "an H100 lacks its element type, interleave, swizzle or fill";
  if (interleave != 0 && last_axis < 2) return "it is interleaved, and its rank is below 3";
  if (interleave == 2 && swizzle != 1) return "an interleave of 32 bytes needs a swizzle of 32";
  if (fills_with_nan != 0 && !type().is_float()) return "it fills with NaN, and holds integers";
  const uint64_t alignment = interleave == 2 ? 32 : 16;
  if (address % alignment != 0) return fmt::format("its address is no multiple of {}", alignment);
  for (size_t axis = 0; axis <= last_axis; ++axis) {
    if (sizes[axis] < 1 || sizes[axis] > uint64_t{1} << 32)
      return fmt::format("its size on axis {} is {}, and not from 1 to 2^32", axis, sizes[axis]);
    if (box[axis] < 1 || box[axis] > 256)
      return fmt::format("its box on axis {} is {}, and not from 1 to 256", axis, box[axis]);
    if (steps[axis] < 1 || steps[axis] > 8)
      return fmt::format("its element stride on axis {} is {}, and not from 1 to 8", axis,
                         steps[axis]);
    if (axis > 0 && (strides[axis - 1] % alignment != 0 || strides[axis - 1] >> 40 != 0))
      return fmt::format("its stride on axis {} is {} bytes, and not a multiple of {} below 2^40",
                         axis, strides[axis - 1], alignment);
  }
  if (interleave != 0) return "";
  const uint32_t row = box[0] * type().bytes();
  if (row % 16 != 0)
    return fmt::format("a row of its box has {} bytes, which is no multiple of 16", row);
  if (swizzle != 0 && row > 16U << swizzle)
    return fmt::format("a row of its box has {} bytes, and its swizzle spans {}", row,
                       16 << swizzle);
  return "";
}

}  // namespace kerncheck::ptx
