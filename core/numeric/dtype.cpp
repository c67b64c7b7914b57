#include "core/numeric/dtype.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <string>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck {

constinit const std::array<DTypeInfo, 18> kDTypes{{
    {DType::f64, "f64", "float64 double fp64", 64, true, &kF64},
    {DType::f32, "f32", "float32 float single fp32", 32, true, &kF32},
    {DType::f16, "f16", "float16 half fp16", 16, true, &kF16},
    {DType::bf16, "bf16", "bfloat16", 16, true, &kBf16},
    {DType::f8e4m3fn, "f8e4m3fn", "float8_e4m3fn", 8, true, &kF8E4M3},
    {DType::f8e5m2, "f8e5m2", "float8_e5m2", 8, true, &kF8E5M2},
    {DType::f4e2m1, "f4e2m1", "float4_e2m1fn f4e2m1fn", 4, true, &kF4E2M1},
    {DType::i64, "i64", "int64 long", 64, true, nullptr},
    {DType::i32, "i32", "int32 int intc", 32, true, nullptr},
    {DType::i16, "i16", "int16 short", 16, true, nullptr},
    {DType::i8, "i8", "int8 byte", 8, true, nullptr},
    {DType::i4, "i4", "int4", 4, true, nullptr},
    {DType::u64, "u64", "uint64", 64, false, nullptr},
    {DType::u32, "u32", "uint32 uintc", 32, false, nullptr},
    {DType::u16, "u16", "uint16 ushort", 16, false, nullptr},
    {DType::u8, "u8", "uint8 ubyte f8e8m0 float8_e8m0fnu", 8, false, nullptr},
    {DType::u4, "u4", "uint4", 4, false, nullptr},
    {DType::boolean, "bool", "bool_", 1, false, nullptr},
}};

double DTypeInfo::lowest() const {
  if (format) return -format->max_finite();
  return is_signed ? -std::ldexp(1.0, bits - 1) : 0.0;
}

double DTypeInfo::highest() const {
  if (format) return format->max_finite();
  return std::floor(std::nextafter(std::ldexp(1.0, is_signed ? bits - 1 : bits), 0.0));
}

long double DTypeInfo::decode_integer(uint64_t pattern) const {
  const int spare = 64 - bits;
  if (is_signed) return static_cast<long double>(static_cast<int64_t>(pattern << spare) >> spare);
  return static_cast<long double>(pattern << spare >> spare);
}

uint64_t DTypeInfo::encode(double value) const {
  if (dtype == DType::f32 && !std::isnan(value))
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (format) return format->encode(value);
  if (std::isnan(value)) return 0;
  const uint64_t mask = ~uint64_t{0} >> (64 - bits);
  value = std::nearbyint(value);
  if (value > highest()) return is_signed ? mask >> 1 : mask;
  value = std::max(value, lowest());
  return is_signed ? static_cast<uint64_t>(static_cast<int64_t>(value)) & mask
                   : static_cast<uint64_t>(value);
}

std::string format_value(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  if (!info(dtype).format) return fmt::format("{:.0f}", value);
  return dtype == DType::f64 ? fmt::format("{}", value)
                             : fmt::format("{}", static_cast<float>(value));
}

DType parse_dtype(std::string_view spelling) {
  const auto* const exact = std::ranges::find(kDTypes, spelling, &DTypeInfo::name);
  if (exact != kDTypes.end()) return exact->dtype;
  std::string name(spelling);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  for (const std::string_view prefix :
       {"torch.", "jax.", "jnp.", "numpy.", "np.", "ml_dtypes.", "tl."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  for (const DTypeInfo& type : kDTypes) {
    const std::string known = fmt::format(" {} {} ", type.name, type.other_spellings);
    if (name.find(' ') == std::string::npos &&
        known.find(fmt::format(" {} ", name)) != std::string::npos) {
      return type.dtype;
    }
  }
  throw InputError("unknown dtype '{}'; the dtypes are {}", spelling,
                   join(kDTypes, ", ", &DTypeInfo::name));
}

}  // namespace kerncheck
