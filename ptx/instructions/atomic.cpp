#include <algorithm>

#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {
namespace {

enum class Op : uint8_t {
  add,
  min,
  max,
  bit_and,
  bit_or,
  bit_xor,
  increment,
  decrement,
  exchange,
  compare
};

uint64_t add_floats(uint64_t a, uint64_t b, Type type, bool flushes) {
  const FloatFormat& format = format_of(type);
  const auto flushed = [&](double value) {
    return flushes ? flush_subnormal(value, format) : value;
  };
  uint64_t result = 0;
  for (int shift = 0; shift <= (type.packed ? 16 : 0); shift += 16) {
    const double sum = flushed(format.decode(a >> shift)) + flushed(format.decode(b >> shift));
    result |= format.encode(flushed(sum)) << shift;
  }
  return result;
}

uint64_t combine(const Instruction& op, Space space, uint64_t old, uint64_t a, uint64_t b) {
  const uint64_t bias = op.type.is_signed() ? uint64_t{1} << (op.type.bits - 1) : 0;
  switch (static_cast<Op>(op.variant)) {
    case Op::add:
      if (!op.type.is_float()) return old + a;
      return add_floats(old, a, op.type, op.type == kFloat && space == Space::global);
    case Op::min:
      return std::min(old ^ bias, a ^ bias) ^ bias;
    case Op::max:
      return std::max(old ^ bias, a ^ bias) ^ bias;
    case Op::bit_and:
      return old & a;
    case Op::bit_or:
      return old | a;
    case Op::bit_xor:
      return old ^ a;
    case Op::increment:
      return old >= a ? 0 : old + 1;
    case Op::decrement:
      return old == 0 || old > a ? a : old - 1;
    case Op::compare:
      return old == a ? b : old;
    case Op::exchange:
      break;
  }
  return a;
}

void atomic(const Instruction& op, Warp& warp, Mask mask) {
  Registers& regs = warp.regs;
  const int bytes = op.type.bytes();
  const auto move = [&](const Access& access, Arena& arena) {
    LateStores& late = warp.machine->late_stores;
    const bool lags = late.takes(access);
    for_each_lane(access.lanes, [&](int lane) {
      const auto input = [&](size_t i) {
        return regs.get(op.in[i], lane) & low_bits(op.type.bits);
      };
      const auto change = [&op, space = access.region->space, a = input(1),
                           b = input(op.inputs - 1)](uint64_t old) {
        return combine(op, space, old, a, b);
      };
      if (lags) return late.hold(access, lane, change);
      const Loaded old = load_bytes(access, arena, lane, 0, bytes);
      Loaded next{change(old.value)};
      if (old.undefined != 0 && static_cast<Op>(op.variant) != Op::exchange) {
        next = {next.value, ~uint64_t{0}, old.origin};
      }
      for (size_t i = 1; i < op.inputs; ++i) {
        if (regs.undefined_bits(op.in[i], lane) == 0) continue;
        next = {next.value, ~uint64_t{0}, regs.origin(op.in[i], lane)};
      }
      store_bytes(access, arena, lane, 0, bytes, next);
      regs.set(op.out[0], lane, old.value);
      regs.set_undefined_bits(op.out[0], lane, old.undefined, old.origin);
    });
  };
  for_each_access(op, warp, mask, Access::Kind::atomic, bytes, move);
}

void decode_atomic(Decoder& d) {
  const size_t which =
      d.require_one({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  const Type type = d.take_type();
  if (type.is_float() && static_cast<Op>(which) != Op::add)
    throw Unsupported("only .add takes floats");
  if (d.take_one({"v2", "v4", "v8"})) throw Unsupported("it works on a vector");
  const Space space = d.take_space();
  Ordering order = take_memory_modifiers(d);
  order.strong = order.is_atomic = true;
  order.swaps = static_cast<Op>(which) >= Op::exchange;
  d.take("noftz");
  const bool returns = d.opcode() == "atom";
  const Arg to = returns ? d.destination(type) : d.temporary(type);
  const Address address(d, d.next_operand());
  std::vector inputs{address.base, d.source(type)};
  if (static_cast<Op>(which) == Op::compare) inputs.push_back(d.source(type));
  take_cache_policy(d);
  Instruction& op = d.emit(atomic, {to}, inputs);
  op.flow = Flow::effect;
  op.type = type;
  op.space = space;
  op.offset = address.offset;
  op.variant = static_cast<uint32_t>(which);
  op.polls = returns;
  op.order = order;
}

void fence(const Instruction& op, Warp& warp, Mask mask) {
  if (static_cast<Fence>(op.variant) == Fence::gpu)
    warp.machine->late_stores.land_all_of(*warp.block);
  warp.machine->notify(&Observer::on_fence, warp, mask, static_cast<Fence>(op.variant));
}

void decode_fence(Decoder& d) {
  const bool is_proxy = d.take("proxy");
  const bool releases = !d.take_one({"acquire", "mbarrier_init", "alias"});
  Fence kind = d.take("cta") ? Fence::block : Fence::gpu;
  d.ignore({"sc", "acq_rel", "release", "cluster", "gl", "gpu", "sys"});
  if (is_proxy && releases) {
    d.require_one({"async"});
    d.take_space();
    kind = Fence::async_proxy;
  }
  if (!releases) return;
  Instruction& op = d.emit(fence, {}, {});
  op.flow = Flow::effect;
  op.variant = static_cast<uint32_t>(kind);
}

}  // namespace

void add_atomic_opcodes(OpcodeTable& table) {
  table["atom"] = table["red"] = decode_atomic;
  table["membar"] = table["fence"] = decode_fence;
}

}  // namespace kerncheck::ptx
