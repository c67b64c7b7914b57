// Instructions that several threads run together. The member mask is each one's last input.

#include <algorithm>

#include "ptx/decode/decoder.hpp"

namespace kerncheck::ptx {
namespace {

enum class Shuffle : uint8_t { up, down, butterfly, index };

template <Shuffle mode>
void shuffle(const Instruction& op, Warp& warp, Mask mask) {
  Registers& regs = warp.regs;
  require_defined(op, warp, op.in[1], mask, "a shuffle's source lane");
  require_defined(op, warp, op.in[2], mask, "a shuffle's width");
  const auto* operands = regs.lanes<uint32_t>(op.in[1]);
  const auto* controls = regs.lanes<uint32_t>(op.in[2]);
  const auto* members = regs.lanes<Mask>(op.in[3]);
  const auto* data = regs.lanes<uint32_t>(op.in[0]);
  Lanes<uint32_t> sources;
  Lanes<uint32_t> in_range;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const auto operand = static_cast<int>(operands[lane] & 31);
    const auto segment = static_cast<int>((controls[lane] >> 8) & 31);
    const int edge = (lane & segment) | (static_cast<int>(controls[lane] & 31) & ~segment);
    int source = (lane & segment) | (operand & ~segment);
    if (mode == Shuffle::up) source = lane - operand;
    if (mode == Shuffle::down) source = lane + operand;
    if (mode == Shuffle::butterfly) source = lane ^ operand;
    in_range[lane] = mode == Shuffle::up ? source >= edge : source <= edge;
    sources[lane] = in_range[lane] ? source : lane;
  }
  Lanes<uint32_t> values;
  for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = data[sources[lane]];

  // What comes from a lane that takes no part is undefined.
  const Mask sound = mask & ~regs.undefined(op.in[0]);
  const Mask undefined_results = mask & lanes_where([&](int lane) {
                                   return ((sound & members[lane]) >> sources[lane] & 1) == 0;
                                 });
  const Arg held = Registers::scratch(7, 32);
  for_each_lane(undefined_results, [&](int lane) {
    const auto from = static_cast<int>(sources[lane]);
    const bool absent = (mask & members[lane] & kLaneBits[from]) == 0;
    regs.set_undefined_bits(
        held, lane, absent ? ~0U : regs.undefined_bits(op.in[0], from),
        absent ? Origin{op.pc, Origin::Cause::absent_lane} : regs.origin(op.in[0], from));
  });
  if (undefined_results != 0) regs.copy(op.out[0], held, undefined_results);
  regs.write(op.out[0], values, mask);
  regs.define(op.out[0], mask & ~undefined_results);
  regs.write(op.out[1], in_range, mask);
  regs.define(op.out[1], mask);
}

template <int kDistance>
void exchange(const Instruction& op, Registers& regs) {
  const auto* data = regs.lanes<uint32_t>(op.in[0]);
  Lanes<uint32_t> values;
#pragma GCC unroll 32
  for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = data[lane ^ kDistance];
  regs.write(op.out[0], values, ~Mask{0});
  regs.write_each<uint32_t>(op.out[1], ~Mask{0}, [](int) { return 1; });
  for (const Arg result : {op.out[0], op.out[1]}) regs.define(result, ~Mask{0});
}

// The steps of a reduction over a whole warp are fixed permutations.
void butterfly(const Instruction& op, Warp& warp, Mask mask) {
  Registers& regs = warp.regs;
  const auto is_all = [&](Arg arg, uint32_t value) {
    uint32_t strays = regs.undefined(arg);
    for (int lane = 0; lane < kWarpSize; ++lane) strays |= regs.lanes<uint32_t>(arg)[lane] ^ value;
    return strays == 0;
  };
  const uint32_t distance = regs.lanes<uint32_t>(op.in[1])[0];
  const bool is_plain = mask == ~Mask{0} && regs.undefined(op.in[0]) == 0 &&
                        is_all(op.in[1], distance) && is_all(op.in[2], kWarpSize - 1) &&
                        is_all(op.in[3], mask);
  switch (is_plain ? distance : 0) {
    case 1:
      return exchange<1>(op, regs);
    case 2:
      return exchange<2>(op, regs);
    case 4:
      return exchange<4>(op, regs);
    case 8:
      return exchange<8>(op, regs);
    case 16:
      return exchange<16>(op, regs);
    default:
      shuffle<Shuffle::butterfly>(op, warp, mask);
  }
}

// Gives each lane `function(group, lane)`, where the group is the lanes that it runs with. With
// `by_lane`, bit i of the result depends on lane i alone.
template <class Function>
void across_members(const Instruction& op, Warp& warp, Mask mask, bool by_lane,
                    Function&& function) {
  Registers& regs = warp.regs;
  Lanes<uint32_t> results{};
  Lanes<Mask> undefined_lanes{};
  Origin origin;
  for_each_lane(mask, [&](int lane) {
    const Mask group = mask & regs.lanes<Mask>(op.in[1])[lane];
    results[lane] = function(group, lane);
    undefined_lanes[lane] = group & regs.undefined(op.in[0]);
    if (undefined_lanes[lane] != 0)
      origin = regs.origin(op.in[0], first_lane(undefined_lanes[lane]));
  });
  for_each_lane(mask, [&](int lane) {
    const uint32_t undefined = by_lane || undefined_lanes[lane] == 0 ? undefined_lanes[lane] : ~0U;
    for (size_t i = 0; i < op.outputs; ++i) {
      regs.set(op.out[i], lane, i == 0 ? results[lane] : static_cast<uint32_t>(results[lane] != 0));
      regs.set_undefined_bits(op.out[i], lane, undefined, origin.computed());
    }
  });
}

void vote(const Instruction& op, Warp& warp, Mask mask) {
  const Mask held = warp.regs.true_lanes(op.in[0]);
  across_members(op, warp, mask, op.variant == 3, [&](Mask group, int /*lane*/) {
    const Mask ayes = held & group;
    return std::array<uint32_t, 4>{ayes == group, ayes != 0, ayes == 0 || ayes == group,
                                   ayes}[op.variant];
  });
}

void match(const Instruction& op, Warp& warp, Mask mask) {
  across_members(op, warp, mask, false, [&](Mask group, int lane) {
    const uint64_t own = warp.regs.get(op.in[0], lane);
    const Mask same =
        group & lanes_where([&](int other) { return warp.regs.get(op.in[0], other) == own; });
    return op.variant == 0 || same == group ? same : 0;
  });
}

void reduce(const Instruction& op, Warp& warp, Mask mask) {
  const auto* values = warp.regs.lanes<uint32_t>(op.in[0]);
  const uint32_t bias = op.type.is_signed() ? 1U << 31 : 0;
  across_members(op, warp, mask, false, [&](Mask group, int lane) {
    uint32_t a = values[lane];
    for_each_lane(group & ~kLaneBits[lane], [&](int other) {
      const uint32_t b = values[other];
      a = std::array{a + b,
                     std::min(a ^ bias, b ^ bias) ^ bias,
                     std::max(a ^ bias, b ^ bias) ^ bias,
                     a & b,
                     a | b,
                     a ^ b}[op.variant];
    });
    return a;
  });
}

void elect(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    const int leader = first_lane(mask & warp.regs.lanes<Mask>(op.in[0])[lane]);
    warp.regs.set(op.out[0], lane, leader);
    warp.regs.set(op.out[1], lane, lane == leader);
  });
  for (const Arg result : {op.out[0], op.out[1]}) warp.regs.define(result, mask);
}

void active_lanes(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) { warp.regs.set(op.out[0], lane, mask); });
}

// A result that may have a predicate beside it, as in `%r|%p`.
std::vector<Arg> paired_results(Decoder& d) {
  const std::vector<Operand> names = d.next_group();
  return {d.destination(names[0], kB32),
          names.size() > 1 ? d.destination(names[1], kPred) : d.temporary(kPred)};
}

Instruction& emit_collective(Decoder& d, Handler run, size_t variant,
                             const std::vector<Arg>& results, const std::vector<Type>& types) {
  d.require_one({"sync"});
  std::vector<Arg> inputs;
  inputs.reserve(types.size() + 1);
  for (const Type type : types) inputs.push_back(d.source(type));
  inputs.push_back(d.source(kB32));
  Instruction& op = d.emit(run, results, inputs);
  op.flow = Flow::collective;
  op.variant = static_cast<uint32_t>(variant);
  op.type = types.empty() ? kB32 : types[0];
  return op;
}

void decode_barrier(Decoder& d) {
  if (d.take("warp")) {
    emit_collective(d, [](const Instruction&, Warp&, Mask) {}, 0, {}, {}).order.releases = true;
    return;
  }
  if (d.take("cluster")) return decode_cluster_barrier(d);
  d.take("cta");
  const bool aligned = d.take("aligned") || d.opcode() == "bar";
  size_t kind = d.require_one({"sync", "arrive", "red"});
  const bool reduces = kind == 2;
  std::vector<Arg> results;
  if (reduces) {
    kind += d.require_one({"popc", "and", "or"});
    results.push_back(d.destination(d.take_type()));
  }
  std::vector<Operand> operands{d.next_operand()};
  while (d.has_operand()) operands.push_back(d.next_operand());
  const bool counted = operands.size() == (reduces ? 3 : 2);
  Instruction& op = d.emit(
      nullptr, results,
      {d.source(operands[0], kB32), counted ? d.source(operands[1], kB32) : d.constant(0, kB32),
       reduces ? d.source(operands.back(), kPred) : d.constant(0, kPred)});
  op.flow = Flow::barrier;
  op.variant = static_cast<uint32_t>(kind);
  op.aligned = aligned;
}

}  // namespace

void add_collective_opcodes(OpcodeTable& table) {
  table["bar"] = table["barrier"] = decode_barrier;
  table["shfl"] = [](Decoder& d) {
    const std::array modes{vectorized<shuffle<Shuffle::up>>(), vectorized<shuffle<Shuffle::down>>(),
                           vectorized<butterfly>(), vectorized<shuffle<Shuffle::index>>()};
    const size_t mode = d.require_one({"up", "down", "bfly", "idx"});
    d.require_one({"b32"});
    emit_collective(d, modes[mode], 0, paired_results(d), {kB32, kB32, kB32});
    d.builder().kernel().code.back().is_butterfly = mode == 2;
  };
  table["vote"] = [](Decoder& d) {
    const size_t mode = d.require_one({"all", "any", "uni", "ballot"});
    d.require_one({mode == 3 ? "b32" : "pred"});
    emit_collective(d, vote, mode, {d.destination(mode == 3 ? kB32 : kPred)}, {kPred});
  };
  table["match"] = [](Decoder& d) {
    const size_t mode = d.require_one({"any", "all"});
    emit_collective(d, match, mode, paired_results(d), {d.take_type()});
  };
  table["redux"] = [](Decoder& d) {
    const size_t which = d.require_one({"add", "min", "max", "and", "or", "xor"});
    const Type type{d.require_one({"s32", "u32", "b32"}) == 0 ? Type::Kind::signed_int
                                                              : Type::Kind::bits};
    emit_collective(d, reduce, which, {d.destination(kB32)}, {type});
  };
  table["elect"] = [](Decoder& d) { emit_collective(d, elect, 0, paired_results(d), {}); };
  table["activemask"] = [](Decoder& d) {
    d.require_one({"b32"});
    d.emit_uniform(active_lanes, kB32, 0);
  };
}

}  // namespace kerncheck::ptx
