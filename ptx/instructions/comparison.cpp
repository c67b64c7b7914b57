// Comparisons and tests: `setp`, `set`, `slct` and `testp`.

#include <cmath>

#include "ptx/decode/decoder.hpp"

namespace kerncheck::ptx {
namespace {

// A comparison is the set of relations under which it holds.
enum Relation : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T>
uint32_t relation(T a, T b) {
  if constexpr (std::is_integral_v<T>) return a < b ? kLess : (a == b ? kEqual : kGreater);
  const uint32_t ordered = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
  return ordered != 0 ? ordered : uint32_t{kUnordered};
}

template <class T>
void compare(const Instruction& op, Warp& warp, Mask mask) {
  const auto* a = warp.regs.lanes<Word<T>>(op.in[0]);
  const auto* b = warp.regs.lanes<Word<T>>(op.in[1]);
  const auto holds = [=, accepted = op.variant](int lane) {
    return (relation(from_word<T>(a[lane]), from_word<T>(b[lane])) & accepted) != 0;
  };
  for (Observer* observer : warp.context->listeners[kCompare])
    observer->on_compare(op, warp, mask, mask & lanes_where(holds));
  warp.regs.write_each<uint32_t>(op.out[0], mask,
                                 [=](int lane) -> uint32_t { return holds(lane); });
}

// Widens a 16-bit float to f32; `variant` says whether to flush it.
void widen_half(const Instruction& op, Warp& warp, Mask mask) {
  const FloatFormat& format = format_of(op.type);
  for_each_lane(mask, [&](int lane) {
    const double value = format.decode(warp.regs.get(op.in[0], lane));
    warp.regs.set(op.out[0], lane,
                  kF32.encode(op.variant != 0 ? flush_subnormal(value, format) : value));
  });
}

void classify(const Instruction& op, Warp& warp, Mask mask) {
  const FloatFormat& format = format_of(op.type);
  for_each_lane(mask, [&](int lane) {
    const double value = format.decode(warp.regs.get(op.in[0], lane));
    const bool subnormal = value != 0 && std::abs(value) < format.min_normal();
    const std::array tests{std::isfinite(value),
                           std::isinf(value),
                           !std::isnan(value),
                           std::isnan(value),
                           std::isfinite(value) && !subnormal,
                           subnormal};
    warp.regs.set(op.out[0], lane, tests[op.variant]);
  });
}

uint32_t take_relations(Decoder& d) {
  constexpr std::array<uint32_t, 18> kSets{2, 5,  1,  3, 4,  6,  1,  3, 4,
                                           6, 10, 13, 9, 11, 12, 14, 7, 8};
  return kSets[d.require_one({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ",
                              "neu", "ltu", "leu", "gtu", "geu", "num", "nan"})];
}

void emit_compare(Decoder& d, uint32_t relations, Type type, Arg to, Arg a, Arg b) {
  Handler run = type.bits == 64 ? vectorized<compare<double>>() : vectorized<compare<float>>();
  if (!type.is_float())
    run = for_integer(type, []<class T>(T) { return vectorized<compare<T>>(); });
  Instruction& op = d.emit(run, {to}, {a, b});
  op.variant = relations;
  op.type = type;
  if (!type.is_float()) op.arithmetic = {IndexArithmetic::Op::order, !type.is_signed()};
}

// The next source as values that `compare` takes: one, or two for a packed type.
std::vector<Arg> comparable(Decoder& d, Type type, bool flushes) {
  const Arg whole = d.source(type);
  if (!type.is_half()) return {flushes ? emit_flush(d, whole) : whole};
  std::vector<Arg> halves{whole};
  if (type.packed) halves = emit_unpack(d, whole);
  for (Arg& half : halves) {
    Instruction& op = d.emit(widen_half, {d.temporary(kFloat)}, {half});
    op.type = type;
    op.variant = flushes;
    half = op.out[0];
  }
  return halves;
}

// Emits the comparison that setp and set share, into `results`: one for each half of a packed
// type, or else the outcome and, if there is room, its complement.
void emit_outcomes(Decoder& d, Type type, const std::vector<Arg>& results) {
  const uint32_t relations = take_relations(d);
  const auto logic = d.take_one({"and", "or", "xor"});
  const bool flushes = type.is_float() && d.take("ftz");
  const std::vector<Arg> a = comparable(d, type, flushes);
  const std::vector<Arg> b = comparable(d, type, flushes);
  std::vector<Arg> plain = results;
  for (size_t i = 0; i < results.size(); ++i) {
    if (logic) plain[i] = d.temporary(kPred);
    const size_t half = type.packed ? i : 0;
    emit_compare(d, i == half ? relations : ~relations, type.is_half() ? kFloat : type, plain[i],
                 a[half], b[half]);
  }
  if (!logic) return;
  const Arg other = d.temporary(kPred);
  d.emit_resize(other, d.source(kPred), kPred);
  for (size_t i = 0; i < results.size(); ++i) emit_logic(d, *logic, results[i], plain[i], other);
}

void decode_setp(Decoder& d) {
  const Type type = d.take_type();
  std::vector<Arg> results;
  for (const Operand& name : d.next_group()) results.push_back(d.destination(name, kPred));
  if (results.size() > 2) throw InputError("it has at most two results");
  emit_outcomes(d, type, results);
}

void decode_set(Decoder& d) {
  const Type result = d.take_type();
  const Type type = d.take_type();
  const Arg to = d.destination(result);
  const Type part{result.kind, type.packed ? 16 : result.bits};
  std::vector<Arg> outcomes(type.packed ? 2 : 1);
  for (Arg& outcome : outcomes) outcome = d.temporary(kPred);
  emit_outcomes(d, type, outcomes);
  const uint64_t truth = part.is_float() ? format_of(part).encode(1) : low_bits(part.bits);
  for (Arg& outcome : outcomes) {
    const Arg value = type.packed ? d.temporary(part) : to;
    emit_select(d, value, d.constant(truth, part), d.constant(0, part), outcome);
    outcome = value;
  }
  if (type.packed) emit_pack(d, to, outcomes);
}

void decode_select_by_sign(Decoder& d) {
  const Type type = d.take_type();
  const Type tested = d.take_type();
  const std::array args{d.destination(type), d.source(type), d.source(type)};
  const Arg value = comparable(d, tested, d.take("ftz"))[0];
  const Arg holds = d.temporary(kPred);
  emit_compare(d, kEqual | kGreater, tested, holds, value, d.constant(0, tested));
  emit_select(d, args[0], args[1], args[2], holds);
}

void decode_test(Decoder& d) {
  const size_t test =
      d.require_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = d.take_type();
  const Arg to = d.destination(kPred);
  Instruction& op = d.emit(classify, {to}, {d.source(type)});
  op.type = type;
  op.variant = static_cast<uint32_t>(test);
}

}  // namespace

Arg emit_equal(Decoder& decoder, Arg a, Arg b) {
  const Arg holds = decoder.temporary(kPred);
  emit_compare(decoder, kEqual, a.is_wide() ? kB64 : kB32, holds, a, b);
  return holds;
}

bool tests_equality(const Instruction& comparison) {
  const uint32_t ordered = comparison.variant & (kLess | kEqual | kGreater);
  return ordered == kEqual || ordered == (kLess | kGreater);
}

void add_comparison_opcodes(OpcodeTable& table) {
  table["setp"] = decode_setp;
  table["set"] = decode_set;
  table["slct"] = decode_select_by_sign;
  table["testp"] = decode_test;
}

}  // namespace kerncheck::ptx
