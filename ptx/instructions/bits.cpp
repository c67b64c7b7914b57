// Moves, selection, bitwise logic, shifts, and operations on bit fields.

#include <algorithm>

#include "ptx/decode/decoder.hpp"

namespace kerncheck::ptx {
namespace {

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

// clang-format off
template <class W> W bit_and(W a, W b) { return a & b; }
template <class W> W bit_or(W a, W b) { return a | b; }
template <class W> W bit_xor(W a, W b) { return a ^ b; }
template <class W> W select(W a, W b, uint32_t predicate) { return (predicate & 1) != 0 ? a : b; }
template <class W> W shift_left(W a, uint32_t count) { return count < kBits<W> ? a << count : 0; }
template <class W> uint32_t count_ones(W a) { return std::popcount(a); }
template <class W> uint32_t count_leading_zeros(W a) { return std::countl_zero(a); }
// clang-format on

template <class T>
T shift_right(T a, uint32_t count) {
  const auto shifted = static_cast<T>(a >> std::min(count, kBits<T> - 1));
  return std::is_signed_v<T> || count < kBits<T> ? shifted : 0;
}

template <bool left, bool clamps>
uint32_t funnel_shift(uint32_t low, uint32_t high, uint32_t count) {
  const uint64_t both = uint64_t{high} << 32 | low;
  count = clamps ? std::min(count, 32U) : count % 32;
  return static_cast<uint32_t>(left ? both << count >> 32 : both >> count);
}

template <class W>
W reverse(W a) {
  W result = 0;
  for (uint32_t bit = 0; bit < kBits<W>; ++bit) result = result << 1 | ((a >> bit) & 1);
  return result;
}

template <class T, bool as_shift>
uint32_t find_top_bit(T a) {
  auto bits = static_cast<std::make_unsigned_t<T>>(a);
  if (std::is_signed_v<T> && bits >> (kBits<T> - 1) != 0) bits = ~bits;
  if (bits == 0) return ~0U;
  const uint32_t zeros = std::countl_zero(bits);
  return as_shift ? zeros : kBits<T> - 1 - zeros;
}

template <class T>
T extract_field(T a, uint32_t position, uint32_t length) {
  position &= 0xff;
  length &= 0xff;
  const uint64_t kept = low_bits(static_cast<int>(length));
  const uint64_t field = static_cast<uint64_t>(shift_right(a, position)) & kept;
  const bool negative =
      std::is_signed_v<T> && length > 0 && (shift_right(a, position + length - 1) & 1) != 0;
  return static_cast<T>(negative ? field | ~kept : field);
}

template <class W>
W insert_field(W field, W into, uint32_t position, uint32_t length) {
  const W place =
      shift_left(static_cast<W>(low_bits(static_cast<int>(length & 0xff))), position & 0xff);
  return (into & ~place) | (shift_left(field, position & 0xff) & place);
}

template <bool clamps>
uint32_t make_mask(uint32_t position, uint32_t length) {
  const auto limit = [](uint32_t value) { return clamps ? std::min(value, 32U) : value % 32; };
  return insert_field(~0U, 0U, limit(position), limit(length));
}

uint32_t permute(uint32_t low, uint32_t high, uint32_t selectors) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (uint32_t i = 0; i < 4; ++i) {
    const uint32_t selector = selectors >> (4 * i);
    uint32_t byte = (bytes >> (8 * (selector & 7))) & 0xff;
    if ((selector & 8) != 0) byte = (byte >> 7) * 0xff;
    result |= byte << (8 * i);
  }
  return result;
}

uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (uint32_t row = 0; row < 8; ++row) {
    const uint32_t matches = (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    result |= ((table >> row) & 1) != 0 ? matches : 0;
  }
  return result;
}

template <class W>
void pack(const Instruction& op, Warp& warp, Mask mask) {
  Lanes<W> whole{};
  for (size_t i = 0; i < op.inputs; ++i) {
    const auto* parts = warp.regs.lanes<uint32_t>(op.in[i]);
    const auto kept = static_cast<uint32_t>(low_bits(op.in[i].bits));
    const size_t shift = i * op.in[i].bits;
    for (int lane = 0; lane < kWarpSize; ++lane) whole[lane] |= W{parts[lane] & kept} << shift;
  }
  warp.regs.write(op.out[0], whole, mask);
}

template <class W>
void unpack(const Instruction& op, Warp& warp, Mask mask) {
  Lanes<W> whole;
  std::copy_n(warp.regs.lanes<W>(op.in[0]), kWarpSize, whole.begin());
  for (size_t i = 0; i < op.outputs; ++i) {
    const size_t shift = i * op.out[i].bits;
    Lanes<uint32_t> parts;
    for (int lane = 0; lane < kWarpSize; ++lane)
      parts[lane] = static_cast<uint32_t>(whole[lane] >> shift);
    warp.regs.write(op.out[i], parts, mask);
  }
}

Handler packer(Arg whole) {
  return whole.is_wide() ? vectorized<pack<uint64_t>>() : vectorized<pack<uint32_t>>();
}
Handler unpacker(Arg whole) {
  return whole.is_wide() ? vectorized<unpack<uint64_t>>() : vectorized<unpack<uint32_t>>();
}

// Every element is read before any is written, since the move may swap some.
void decode_vector_move(Decoder& d, Type type) {
  const std::vector<Operand> to = d.next_group();
  std::vector<Arg> values;
  for (const Operand& element : d.next_group()) {
    const Arg from = d.source(element, type);
    d.emit_resize(values.emplace_back(d.temporary(type)), from, type);
  }
  if (to.size() != values.size()) throw InputError("its vectors differ in size");
  for (size_t i = 0; i < to.size(); ++i) d.emit_resize(d.destination(to[i], type), values[i], type);
}

void decode_move(Decoder& d) {
  const Type type = d.take_type();
  if (d.take_one({"v2", "v4"})) return decode_vector_move(d, type);
  const auto adapt = [&](Arg (Decoder::*as)(const Operand&, Type)) {
    const std::vector<Operand> parts = d.next_group();
    const auto count = static_cast<int>(parts.size());
    if (count > 4 || type.bits % count != 0) throw InputError("it cannot have {} parts", count);
    std::vector<Arg> args;
    args.reserve(parts.size());
    for (const Operand& part : parts) {
      args.push_back((d.*as)(part, count == 1 ? type : Type{.bits = type.bits / count}));
    }
    return args;
  };
  const std::vector<Arg> to = adapt(&Decoder::destination);
  const std::vector<Arg> from = adapt(&Decoder::source);
  if (to.size() > 1 && from.size() > 1) throw Unsupported("it moves a whole vector");
  if (to.size() == from.size()) {
    d.emit_resize(to[0], from[0], type);
  } else {
    d.emit_move(to.size() > 1 ? unpacker(from[0]) : packer(to[0]), to, from, from.size()).regroups =
        true;
  }
}

void decode_logic(Decoder& d) {
  const Type type = d.take_type();
  const Arg to = d.destination(type);
  const Arg a = d.source(type);
  const std::string& name = d.opcode();
  const Arg b = name == "not" ? d.constant(low_bits(type.bits), type) : d.source(type);
  const size_t others = name == "or" ? 1 : 2;
  emit_logic(d, name == "and" ? 0 : others, to, a, b);
}

// A destination and `data` sources of one type, which `controls` 32-bit sources then steer.
Instruction& emit_steered(Decoder& d, Handler run, Type type, size_t data, size_t controls) {
  const Arg to = d.destination(type);
  std::vector<Arg> inputs(data + controls);
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = d.source(i < data ? type : kB32);
  Instruction& op = d.emit_move(run, {to}, inputs, data);
  if (data == 1 && controls == 1) op.propagate = propagate_shifted;
  return op;
}

Type take_wide_type(Decoder& d) {
  const Type type = d.take_type();
  if (type.bits < 32) throw Unsupported("it has no form this narrow");
  return type;
}

void decode_count(Decoder& d) {
  const Type type = take_wide_type(d);
  const bool as_shift = d.opcode() == "bfind" && d.take("shiftamt");
  const Handler run = for_integer(type, [&]<class T>(T) -> Handler {
    if (d.opcode() == "popc") return lanewise<count_ones<Word<T>>>();
    if (d.opcode() == "clz") return Lanewise<count_leading_zeros<Word<T>>>::run;
    return as_shift ? Lanewise<find_top_bit<T, true>>::run : Lanewise<find_top_bit<T, false>>::run;
  });
  const Arg to = d.destination(kB32);
  d.emit(run, {to}, {d.source(type)});
}

}  // namespace

void emit_logic(Decoder& decoder, size_t which, Arg to, Arg a, Arg b) {
  const Handler run = for_word({.bits = to.bits}, [&]<class W>(W) {
    return std::array{lanewise<bit_and<W>>(), lanewise<bit_or<W>>(), lanewise<bit_xor<W>>()}[which];
  });
  Instruction& op = decoder.emit(run, {to}, {a, b});
  op.propagate = std::array{propagate_and, propagate_or, propagate_bitwise}[which];
  if (which == 1) op.arithmetic = {IndexArithmetic::Op::bit_or};
}

void emit_select(Decoder& decoder, Arg to, Arg a, Arg b, Arg predicate) {
  const Handler run = for_word({.bits = to.bits}, []<class W>(W) { return lanewise<select<W>>(); });
  decoder.emit_move(run, {to}, {a, b, predicate}, 2).arithmetic = {IndexArithmetic::Op::select};
}

void emit_pack(Decoder& decoder, Arg to, const std::vector<Arg>& parts) {
  decoder.emit_move(packer(to), {to}, parts, parts.size());
}

std::vector<Arg> emit_unpack(Decoder& decoder, Arg whole) {
  const Type half{.bits = whole.bits / 2};
  std::vector halves{decoder.temporary(half), decoder.temporary(half)};
  decoder.emit_move(unpacker(whole), halves, {whole});
  return halves;
}

void add_bit_opcodes(OpcodeTable& table) {
  table["mov"] = decode_move;
  table["and"] = table["or"] = table["xor"] = table["not"] = decode_logic;
  table["popc"] = table["clz"] = table["bfind"] = decode_count;
  table["selp"] = [](Decoder& d) {
    const Type type = d.take_type();
    const std::array args{d.destination(type), d.source(type), d.source(type), d.source(kPred)};
    emit_select(d, args[0], args[1], args[2], args[3]);
  };
  table["shl"] = [](Decoder& d) {
    const Type type = d.take_type();
    emit_steered(d, for_word(type, []<class W>(W) { return lanewise<shift_left<W>>(); }), type, 1,
                 1)
        .arithmetic = {IndexArithmetic::Op::shift_left};
  };
  table["shr"] = [](Decoder& d) {
    const Type type = d.take_type();
    emit_steered(d, for_integer(type, []<class T>(T) { return lanewise<shift_right<T>>(); }), type,
                 1, 1)
        .arithmetic = {IndexArithmetic::Op::shift_right, !type.is_signed()};
  };
  table["shf"] = [](Decoder& d) {
    const size_t left = d.require_one({"r", "l"});
    const size_t clamps = d.require_one({"wrap", "clamp"});
    d.require_one({"b32"});
    const std::array forms{
        lanewise<funnel_shift<false, false>>(), lanewise<funnel_shift<false, true>>(),
        lanewise<funnel_shift<true, false>>(), lanewise<funnel_shift<true, true>>()};
    emit_steered(d, forms[2 * left + clamps], kB32, 2, 1);
  };
  table["brev"] = [](Decoder& d) {
    const Type type = take_wide_type(d);
    emit_steered(d, for_word(type, []<class W>(W) { return lanewise<reverse<W>>(); }), type, 1, 0);
  };
  table["bfe"] = [](Decoder& d) {
    const Type type = take_wide_type(d);
    emit_steered(d, for_integer(type, []<class T>(T) { return Lanewise<extract_field<T>>::run; }),
                 type, 1, 2);
  };
  table["bfi"] = [](Decoder& d) {
    const Type type = take_wide_type(d);
    emit_steered(d, for_word(type, []<class W>(W) { return Lanewise<insert_field<W>>::run; }), type,
                 2, 2);
  };
  table["bmsk"] = [](Decoder& d) {
    const bool clamps = d.require_one({"wrap", "clamp"}) == 1;
    d.require_one({"b32"});
    d.emit_uniform(clamps ? Lanewise<make_mask<true>>::run : Lanewise<make_mask<false>>::run, kB32,
                   2);
  };
  table["prmt"] = [](Decoder& d) {
    d.require_one({"b32"});
    emit_steered(d, lanewise<permute>(), kB32, 2, 1);
  };
  table["lop3"] = [](Decoder& d) {
    d.require_one({"b32"});
    d.emit_uniform(lanewise<look_up>(), kB32, 4).propagate = propagate_bitwise;
  };
}

}  // namespace kerncheck::ptx
