// Conversions whose results, or sources, share a register with others narrower than 16 bits.

#include <algorithm>
#include <cmath>

#include "ptx/decode/decoder.hpp"

namespace kerncheck::ptx {
namespace {

constexpr Type kByte{Type::Kind::bits, 8};
constexpr Type kB16{Type::Kind::bits, 16};

// For fp8, `variant` holds these, and `type` is the other side's.
enum NarrowFlags : uint8_t { kE5M2 = 1, kNarrowRelu = 2 };

template <bool narrows>
void convert_fp8(const Instruction& op, Warp& warp, Mask mask) {
  const FloatFormat& fp8 = (op.variant & kE5M2) != 0 ? kF8E5M2 : kF8E4M3;
  const FloatFormat& from = narrows ? format_of(op.type) : fp8;
  const FloatFormat& to = narrows ? fp8 : format_of(op.type);
  const double limit = narrows ? fp8.max_finite() : HUGE_VAL;
  for_each_lane(mask, [&](int lane) {
    double value = from.decode(warp.regs.get(op.in[0], lane));
    if ((op.variant & kNarrowRelu) != 0 && value <= 0) value = 0;
    warp.regs.set(
        op.out[0], lane,
        std::isnan(value) ? to.sign_bit() - 1 : to.encode(std::clamp(value, -limit, limit)));
  });
}

void decode_fp8(Decoder& d, bool narrows, uint32_t flags) {
  d.require_one({"rn"});
  if (narrows) d.require_one({"satfinite"});
  const Type wide = d.take_type();
  if (wide != kFloat && !wide.packed) throw Unsupported("it has no form for this type");
  const Arg to = d.destination(narrows ? kB16 : wide);
  std::vector<Arg> parts;
  if (wide == kFloat) {
    const Arg high = d.source(wide);
    parts = {d.source(wide), high};
  } else {
    parts = emit_unpack(d, d.source(narrows ? wide : kB16));
  }
  for (Arg& part : parts) {
    Instruction& op = d.emit(narrows ? convert_fp8<true> : convert_fp8<false>,
                             {d.temporary(narrows ? kByte : kB16)}, {part});
    op.type = wide;
    op.variant = flags;
    part = op.out[0];
  }
  emit_pack(d, to, parts);
}

void pack_saturated(const Instruction& op, Warp& warp, Mask mask) {
  const int bits = op.type.bits;
  const auto highest = static_cast<int32_t>(low_bits(op.type.is_signed() ? bits - 1 : bits));
  for_each_lane(mask, [&](int lane) {
    uint64_t word = warp.regs.get(op.in[2], lane);
    for (const Arg input : {op.in[0], op.in[1]}) {
      const int32_t value = std::clamp(static_cast<int32_t>(warp.regs.get(input, lane)),
                                       op.type.is_signed() ? -highest - 1 : 0, highest);
      word = word << bits | (static_cast<uint64_t>(value) & low_bits(bits));
    }
    warp.regs.set(op.out[0], lane, word);
  });
}

void decode_pack(Decoder& d) {
  const size_t which = d.require_one({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  d.ignore({"sat", "s32", "b32"});
  const Arg to = d.destination(kB32);
  std::vector inputs{d.source(kB32), d.source(kB32)};
  inputs.push_back(d.has_operand() ? d.source(kB32) : d.constant(0, kB32));
  d.emit(pack_saturated, {to}, inputs).type = {
      which % 2 == 0 ? Type::Kind::unsigned_int : Type::Kind::signed_int, 2 << which / 2};
}

}  // namespace

bool decode_narrow_conversion(Decoder& decoder) {
  if (decoder.take("pack")) {
    decode_pack(decoder);
    return true;
  }
  bool follows_a_type = false;
  const auto fp8 = decoder.take_first([&](std::string_view word) {
    follows_a_type |= parse_type(word).has_value();
    return word == "e4m3x2" || word == "e5m2x2";
  });
  if (!fp8) return false;
  decode_fp8(decoder, !follows_a_type,
             (*fp8 == "e5m2x2" ? kE5M2 : 0) | (decoder.take("relu") ? kNarrowRelu : 0));
  return true;
}

}  // namespace kerncheck::ptx
