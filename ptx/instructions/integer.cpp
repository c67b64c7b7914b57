// Integer arithmetic, with the carry flag and the dot products.

#include <algorithm>
#include <limits>

#include "ptx/decode/decoder.hpp"

namespace kerncheck::ptx {
namespace {

using IndexOp = IndexArithmetic::Op;

template <class T>
using Double =
    std::conditional_t<std::is_signed_v<T>,
                       std::conditional_t<sizeof(T) == 8, __int128_t,
                                          std::conditional_t<sizeof(T) == 4, int64_t, int32_t>>,
                       std::conditional_t<sizeof(T) == 8, __uint128_t,
                                          std::conditional_t<sizeof(T) == 4, uint64_t, uint32_t>>>;

// clang-format off
template <class W> W add_words(W a, W b) { return a + b; }
template <class W> W subtract_words(W a, W b) { return a - b; }
template <class W> W negate_word(W a) { return 0 - a; }
template <class W> W multiply_words(W a, W b) { return a * b; }
template <class W> W multiply_add(W a, W b, W c) { return a * b + c; }
template <class T> Double<T> multiply_wide(T a, T b) { return static_cast<Double<T>>(a) * b; }
template <class T> T multiply_high(T a, T b) { return static_cast<T>(multiply_wide(a, b) >> (8 * sizeof(T))); }
template <class T> T minimum(T a, T b) { return std::min(a, b); }
template <class T> T maximum(T a, T b) { return std::max(a, b); }
template <class T> Word<T> magnitude(T a) { return a > 0 ? to_word(a) : 0 - to_word(a); }
template <class T> Word<T> distance(T a, T b) { return to_word(std::max(a, b)) - to_word(std::min(a, b)); }
template <class W> W invert_word(W a) { return ~a; }
template <class W> W add_carry(W a, W b, uint32_t carry) { return a + b + carry; }
template <class W> uint32_t carry_of(W a, W b, uint32_t carry) { return carry ? a + b + 1 <= a : a + b < a; }
// clang-format on

// The ISA leaves division by zero to the machine. It does not trap.
template <class T, bool remainder>
Word<T> divide_integers(T a, T b) {
  if (b == 0) return ~Word<T>{0};
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return remainder ? 0 : 0 - to_word(a);
  return to_word(static_cast<T>(remainder ? a % b : a / b));
}

// A double holds any 32-bit quotient closely enough that cutting it off is exact.
template <class T, bool remainder>
uint32_t divide_words(T a, T b) {
  const double quotient = static_cast<double>(a) / (b == 0 ? 1.0 : static_cast<double>(b));
  // Adding this leaves a whole number in the last bits.
  const auto whole =
      static_cast<uint32_t>(std::bit_cast<uint64_t>(std::trunc(quotient) + 0x1.8p52));
  const uint32_t result = remainder ? to_word(a) - whole * to_word(b) : whole;
  return b == 0 ? ~0U : result;
}

template <class T, bool remainder>
Handler divider() {
  if constexpr (sizeof(T) == 4) return lanewise<divide_words<T, remainder>>();
  return Lanewise<divide_integers<T, remainder>>::run;
}

template <int sign>
int32_t add_saturating(int32_t a, int32_t b) {
  using Limits = std::numeric_limits<int32_t>;
  return static_cast<int32_t>(
      std::clamp<int64_t>(a + sign * static_cast<int64_t>(b), Limits::min(), Limits::max()));
}

template <class T, int shift>
uint32_t multiply24(T a, T b) {
  const auto low24 = [](T value) -> int64_t { return static_cast<T>(to_word(value) << 8) >> 8; };
  return static_cast<uint32_t>((low24(a) * low24(b)) >> shift);
}

// dp4a and dp2a. `variant` is the first byte of b that takes part.
void dot_product(const Instruction& op, Warp& warp, Mask mask) {
  const auto field = [](uint64_t word, int index, Type type) {
    const uint64_t bits = (word >> (index * type.bits)) & low_bits(type.bits);
    const bool negative = type.is_signed() && bits >> (type.bits - 1) != 0;
    return negative ? bits | ~low_bits(type.bits) : bits;
  };
  for_each_lane(mask, [&](int lane) {
    uint64_t sum = warp.regs.get(op.in[2], lane);
    for (int i = 0; i < 32 / op.type.bits; ++i) {
      sum += field(warp.regs.get(op.in[0], lane), i, op.type) *
             field(warp.regs.get(op.in[1], lane), i + static_cast<int>(op.variant), op.source_type);
    }
    warp.regs.set(op.out[0], lane, sum);
  });
}

// Emits a + b or a - b, with the carry flag coming in or going out as the opcode says.
void emit_sum(Decoder& d, Type type, bool subtracts, Arg to, Arg a, Arg b) {
  const bool carries_in = d.opcode().ends_with('c');
  const bool carries_out = d.take("cc");
  if (!carries_in && !carries_out) {
    d.emit(for_word(type,
                    [&]<class W>(W) {
                      return subtracts ? lanewise<subtract_words<W>>() : lanewise<add_words<W>>();
                    }),
           {to}, {a, b})
        .arithmetic = {subtracts ? IndexOp::subtract : IndexOp::add};
    return;
  }
  // The hardware subtracts as a + ~b + 1, so after a subtraction the flag is set if nothing was
  // borrowed. That shows where an addition reads it.
  if (subtracts) {
    const Handler invert = for_word(type, []<class W>(W) { return lanewise<invert_word<W>>(); });
    b = d.emit(invert, {d.temporary(type)}, {b}).out[0];
  }
  const std::vector inputs{a, b,
                           carries_in ? d.builder().carry() : d.constant(subtracts ? 1 : 0, kB32)};
  const Arg flag = d.temporary(kB32);
  d.emit(for_word(type, []<class W>(W) { return lanewise<carry_of<W>>(); }), {flag}, inputs);
  d.emit(for_word(type, []<class W>(W) { return lanewise<add_carry<W>>(); }), {to}, inputs);
  if (carries_out) d.emit_resize(d.builder().carry(), flag, kB32);
}

void decode_sum(Decoder& d, Type type) {
  const bool subtracts = d.opcode().starts_with("sub");
  if (type == Type{Type::Kind::signed_int, 32} && d.take("sat")) {
    d.emit_uniform(subtracts ? lanewise<add_saturating<-1>>() : lanewise<add_saturating<1>>(), type,
                   2);
    return;
  }
  const Arg to = d.destination(type);
  const Arg a = d.source(type);
  emit_sum(d, type, subtracts, to, a, d.source(type));
}

Handler product_handler(Type type, size_t part, bool is_24_bit) {
  if (is_24_bit) {
    if (type.bits != 32 || part == 2) throw Unsupported("it has no such form");
    if (part == 0)
      return type.is_signed() ? lanewise<multiply24<int32_t, 0>>()
                              : lanewise<multiply24<uint32_t, 0>>();
    return type.is_signed() ? lanewise<multiply24<int32_t, 16>>()
                            : lanewise<multiply24<uint32_t, 16>>();
  }
  if (part == 0) return for_word(type, []<class W>(W) { return lanewise<multiply_words<W>>(); });
  return for_integer(type, [&]<class T>(T) -> Handler {
    if (part == 1) return lanewise<multiply_high<T>>();
    if constexpr (sizeof(T) < 8) return lanewise<multiply_wide<T>>();
    throw Unsupported("it has no 128-bit result");
  });
}

void decode_product(Decoder& d, Type type) {
  const bool adds = d.opcode().starts_with("mad");
  const size_t part = d.require_one({"lo", "hi", "wide"});
  const Type result{type.kind, part == 2 ? 2 * type.bits : type.bits};
  const Handler run = product_handler(type, part, d.opcode().ends_with("24"));
  if (d.opcode() == "mad" && part == 0 && !d.has("cc")) {
    d.emit_uniform(for_word(type, []<class W>(W) { return lanewise<multiply_add<W>>(); }), type, 3)
        .arithmetic = {IndexOp::multiply_add};
    return;
  }
  const Arg to = d.destination(result);
  const Arg product = adds ? d.temporary(result) : to;
  Instruction& op = d.emit(run, {product}, {d.source(type), d.source(type)});
  if (part != 1 && !d.opcode().ends_with("24"))
    op.arithmetic = {IndexOp::multiply, part == 2 && !type.is_signed()};
  if (adds) emit_sum(d, result, false, to, product, d.source(result));
}

void decode_quotient(Decoder& d, Type type) {
  d.emit_uniform(for_integer(type,
                             [&]<class T>(T) {
                               return d.opcode() == "rem" ? divider<T, true>()
                                                          : divider<T, false>();
                             }),
                 type, 2)
      .arithmetic = {d.opcode() == "rem" ? IndexOp::remainder : IndexOp::divide, !type.is_signed()};
}

void decode_extreme(Decoder& d, Type type) {
  d.emit_uniform(for_integer(type,
                             [&]<class T>(T) {
                               return d.opcode() == "min" ? lanewise<minimum<T>>()
                                                          : lanewise<maximum<T>>();
                             }),
                 type, 2)
      .arithmetic = {IndexOp::order, !type.is_signed()};
}

void decode_absolute(Decoder& d, Type type) {
  d.emit_uniform(for_integer(type, []<class T>(T) { return lanewise<magnitude<T>>(); }), type, 1);
}

void decode_negate(Decoder& d, Type type) {
  d.emit_uniform(for_word(type, []<class W>(W) { return lanewise<negate_word<W>>(); }), type, 1);
}

void decode_distance(Decoder& d, Type type) {
  const Arg to = d.destination(type);
  const Arg part = d.temporary(type);
  d.emit(for_integer(type, []<class T>(T) { return Lanewise<distance<T>>::run; }), {part},
         {d.source(type), d.source(type)});
  emit_sum(d, type, false, to, part, d.source(type));
}

void decode_dot_product(Decoder& d) {
  const bool pairs = d.opcode() == "dp2a";
  const size_t half = pairs ? d.require_one({"lo", "hi"}) : 0;
  const Type a = d.take_type();
  const Type b = d.take_type();
  Instruction& op = d.emit_uniform(dot_product, kB32, 3);
  op.type = {a.kind, pairs ? 16 : 8};
  op.source_type = {b.kind, 8};
  op.variant = static_cast<uint32_t>(2 * half);
}

template <void (*decode_integer)(Decoder&, Type)>
void by_type(Decoder& d) {
  const Type type = d.take_type();
  (type.is_float() ? decode_float : decode_integer)(d, type);
}

}  // namespace

void add_integer_opcodes(OpcodeTable& table) {
  for (const char* name : {"add", "sub", "addc", "subc"}) table[name] = by_type<decode_sum>;
  for (const char* name : {"mul", "mad", "madc", "mul24", "mad24"}) {
    table[name] = by_type<decode_product>;
  }
  table["div"] = table["rem"] = by_type<decode_quotient>;
  table["min"] = table["max"] = by_type<decode_extreme>;
  table["abs"] = by_type<decode_absolute>;
  table["neg"] = by_type<decode_negate>;
  table["sad"] = by_type<decode_distance>;
  table["dp4a"] = table["dp2a"] = decode_dot_product;
}

}  // namespace kerncheck::ptx
