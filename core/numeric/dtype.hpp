#pragma once

// The element types of tensors, and conversions between their bit patterns and doubles.

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/numeric/float_format.hpp"

namespace kerncheck {

// clang-format off
/// The element type of a tensor. `info` gives its properties.
enum class DType : uint8_t {
  f64, f32, f16, bf16, f8e4m3fn, f8e5m2, f4e2m1,
  i64, i32, i16, i8, i4, u64, u32, u16, u8, u4, boolean,
};
// clang-format on

/// The names, width and range of one DType, with the functions that encode and decode its values.
struct DTypeInfo {
  DType dtype;
  std::string_view name;
  std::string_view other_spellings;  ///< Separated by spaces.
  int bits;
  bool is_signed;
  const FloatFormat* format;  ///< Null for integers and bool.

  /// Bytes that one element takes in a Tensor, which does not pack narrow types.
  [[nodiscard]] int bytes() const { return (bits + 7) / 8; }
  /// The finite range. A 64-bit maximum is the double just below it.
  [[nodiscard]] double lowest() const;
  [[nodiscard]] double highest() const;

  [[nodiscard]] double decode(uint64_t pattern) const {
    if (dtype == DType::f32) return std::bit_cast<float>(static_cast<uint32_t>(pattern));
    return format ? format->decode(pattern) : static_cast<double>(decode_integer(pattern));
  }
  /// The integer that a pattern holds; a long double has room for all 64 bits.
  [[nodiscard]] long double decode_integer(uint64_t pattern) const;
  /// Rounds to nearest even. Integers saturate, and take NaN as zero.
  [[nodiscard]] uint64_t encode(double value) const;
};

extern const std::array<DTypeInfo, 18> kDTypes;

inline std::span<const DTypeInfo> all_dtypes() { return kDTypes; }
inline const DTypeInfo& info(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }

/// The shortest text that tells a value from its neighbours in f32, or in f64 for an f64.
std::string format_value(double value, DType dtype);

/// Accepts kerncheck's names and those of NumPy, PyTorch and JAX. Throws InputError otherwise.
DType parse_dtype(std::string_view spelling);

}  // namespace kerncheck
