// `cvt` between integer and floating-point types. The fp8 and packing forms are in
// narrow_conversion.cpp.

#include <algorithm>
#include <cmath>
#include <limits>

#include "ptx/decode/decoder.hpp"
#include "ptx/instructions/halves.hpp"

namespace kerncheck::ptx {
namespace {

// `variant` holds a Rounding in its low byte, and these.
enum Flags : uint16_t {
  kToInteger = 1 << 8,
  kFlush = 1 << 9,
  kSaturate = 1 << 10,
  kRelu = 1 << 11,
  kStayFinite = 1 << 12,
  kTensorFloat = 1 << 13,
};

Rounding mode_of(const Instruction& op) { return static_cast<Rounding>(op.variant & 0xff); }

double round_to_integer(double value, Rounding mode) {
  if (mode == Rounding::nearest_even) return std::nearbyint(value);
  if (mode == Rounding::toward_zero) return std::trunc(value);
  return mode == Rounding::down ? std::floor(value) : std::ceil(value);
}

__int128_t integer_source(uint64_t bits, Type type) {
  const int spare = 64 - type.bits;
  if (type.is_signed()) return static_cast<int64_t>(bits << spare) >> spare;
  return bits << spare >> spare;
}

double float_source(uint64_t bits, const Instruction& op) {
  double value = format_of(op.source_type).decode(bits);
  if ((op.variant & kFlush) != 0 && op.source_type == kFloat) value = flush_subnormal(value, kF32);
  return (op.variant & kToInteger) != 0 ? round_to_integer(value, mode_of(op)) : value;
}

uint64_t clamped(__int128_t value, Type type) {
  const __int128_t highest = low_bits(type.is_signed() ? type.bits - 1 : type.bits);
  return static_cast<uint64_t>(std::clamp(value, type.is_signed() ? -highest - 1 : 0, highest));
}

uint64_t float_result(double value, const Instruction& op) {
  const bool is_tf32 = (op.variant & kTensorFloat) != 0;
  const FloatFormat& format = is_tf32 ? kTf32 : format_of(op.type);
  if ((op.variant & kSaturate) != 0) value = value > 0 ? std::min(value, 1.0) : 0;
  if ((op.variant & kRelu) != 0 && value <= 0) value = 0;
  if ((op.variant & kStayFinite) != 0) {
    value = std::clamp(value, -format.max_finite(), format.max_finite());
  }
  if ((op.variant & kFlush) != 0 && op.type == kFloat) {
    value = flush_subnormal(format.round(value, mode_of(op)), kF32);
  }
  return format.encode(value, mode_of(op)) << (is_tf32 ? 13 : 0);
}

uint64_t float_to_float(uint64_t bits, const Instruction& op) {
  return float_result(float_source(bits, op), op);
}

uint64_t float_to_integer(uint64_t bits, const Instruction& op) {
  const double value = float_source(bits, op);
  if (std::isnan(value)) {
    const bool involves_64_bits = op.type.bits == 64 || op.source_type.bits == 64;
    return involves_64_bits ? uint64_t{1} << (op.type.bits - 1) : 0;
  }
  if (std::abs(value) < 0x1p62) return clamped(static_cast<int64_t>(value), op.type);
  return clamped(static_cast<__int128_t>(std::clamp(value, -0x1p64, 0x1p64)), op.type);
}

uint64_t integer_to_float(uint64_t bits, const Instruction& op) {
  const __int128_t value = integer_source(bits, op.source_type);
  if (op.source_type.bits < 64)
    return float_result(static_cast<double>(static_cast<int64_t>(value)), op);
  const auto head = static_cast<double>(value);
  const auto tail = static_cast<double>(value - static_cast<__int128_t>(head));
  if (op.type.bits < 64) return float_result(round_to_odd(head, tail), op);
  Rounding mode = mode_of(op);
  if (mode == Rounding::toward_zero) mode = head > 0 ? Rounding::down : Rounding::up;
  const bool passed = (mode == Rounding::down && tail < 0) || (mode == Rounding::up && tail > 0);
  const double toward = std::copysign(std::numeric_limits<double>::infinity(), tail);
  return float_result(passed ? std::nextafter(head, toward) : head, op);
}

uint64_t saturate_integer(uint64_t bits, const Instruction& op) {
  return clamped(integer_source(bits, op.source_type), op.type);
}

template <auto function>
void convert(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    warp.regs.set(op.out[0], lane, function(warp.regs.get(op.in[0], lane), op));
  });
}

template <class To, class From>
To cast_to(From value) {
  return static_cast<To>(value);
}

template <Rounding kMode>
float whole_float(float value) {
  if (kMode == Rounding::nearest_even) return std::nearbyint(value);
  if (kMode == Rounding::toward_zero) return std::trunc(value);
  return kMode == Rounding::down ? std::floor(value) : std::ceil(value);
}

template <Rounding kMode>
int32_t whole_int32(float value) {
  const float whole = whole_float<kMode>(value);
  const auto inside = static_cast<int32_t>(std::abs(whole) < 0x1p31F ? whole : 0);
  return inside | (whole >= 0x1p31F ? INT32_MAX : 0) | (whole <= -0x1p31F ? INT32_MIN : 0);
}

template <Rounding kMode>
Handler quick_rounder(Type to) {
  if (to == kFloat) return lanewise<whole_float<kMode>>();
  return to == Type{Type::Kind::signed_int, 32} ? lanewise<whole_int32<kMode>>() : nullptr;
}

// The usual conversions, on all lanes at once. Null for any other.
Handler quick_converter(Type to, Type from, uint32_t flags) {
  using enum Rounding;
  if (from == kFloat && (flags & ~0xffU) == kToInteger) {
    const auto mode = static_cast<Rounding>(flags & 0xff);
    if (mode == nearest_even) return quick_rounder<nearest_even>(to);
    if (mode == toward_zero) return quick_rounder<toward_zero>(to);
    if (mode == down) return quick_rounder<down>(to);
    return mode == up ? quick_rounder<up>(to) : nullptr;
  }
  if (flags != static_cast<uint32_t>(nearest_even)) return nullptr;
  if (from == kFloat && to.is_half())
    return to.kind == Type::Kind::bfloat ? lanewise<narrow<Half::bf16>>()
                                         : lanewise<narrow<Half::f16>>();
  if (from == kFloat && to.is_float() && to.bits == 64) return lanewise<cast_to<double, float>>();
  if (to != kFloat || from == kFloat) return nullptr;
  if (from.is_half())
    return from.kind == Type::Kind::bfloat ? lanewise<widen<Half::bf16>>()
                                           : lanewise<widen<Half::f16>>();
  if (from.is_float()) return lanewise<cast_to<float, double>>();
  if (from.bits < 16) return nullptr;
  return for_integer(from, []<class T>(T) { return lanewise<cast_to<float, T>>(); });
}

Handler converter(Type to, Type from) {
  if (from.is_float()) return to.is_float() ? convert<float_to_float> : convert<float_to_integer>;
  return to.is_float() ? convert<integer_to_float> : convert<saturate_integer>;
}

uint32_t take_flags(Decoder& d) {
  const auto integral = d.take_rounding("i");
  Rounding mode = integral.value_or(d.take_rounding().value_or(Rounding::nearest_even));
  if (d.take("rna")) mode = Rounding::nearest_away;
  return static_cast<uint32_t>(mode) | (integral ? kToInteger : 0) | (d.take("ftz") ? kFlush : 0) |
         (d.take("sat") ? kSaturate : 0) | (d.take("relu") ? kRelu : 0) |
         (d.take("satfinite") ? kStayFinite : 0);
}

void decode_convert(Decoder& d) {
  if (decode_narrow_conversion(d)) return;

  const bool is_tf32 = d.take("tf32");
  const Type type = is_tf32 ? kFloat : d.take_type();
  const Type from = d.take_type();
  if (from.packed) throw Unsupported("it converts from a packed type");
  const uint32_t flags = take_flags(d) | (is_tf32 ? kTensorFloat : 0);
  const Arg to = d.destination(type);
  const auto emit = [&](Arg result, Type as) {
    const Arg value = d.source(from);

    const bool flushes_source = (flags & kFlush) != 0 && from == kFloat;
    const Handler quick = quick_converter(as, from, flushes_source ? flags & ~kFlush : flags);
    Instruction& op = d.emit(quick ? quick : converter(as, from), {result},
                             {quick && flushes_source ? emit_flush(d, value) : value});
    op.type = as;
    op.source_type = from;
    op.variant = flags;
    return result;
  };
  if (!type.is_float() && !from.is_float() && flags == 0) {
    d.emit_resize(to, d.source(from), from);
  } else if (type == kFloat && from == kFloat && flags == kSaturate) {
    emit_saturate(d, to, d.source(from));
  } else if (type.packed) {
    const Type half{type.kind, 16};
    const Arg high = emit(d.temporary(half), half);
    emit_pack(d, to, {emit(d.temporary(half), half), high});
  } else {
    emit(to, type);
  }
}

}  // namespace

void add_conversion_opcodes(OpcodeTable& table) { table["cvt"] = decode_convert; }

}  // namespace kerncheck::ptx
