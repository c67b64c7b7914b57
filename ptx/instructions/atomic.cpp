// Atomics (`atom` and `red`) and memory fences.

#include "ptx/instructions/atomic.hpp"

#include <algorithm>

namespace kerncheck::ptx {
namespace {

using Op = AtomicOp;

uint64_t combine_floats(Op which, uint64_t a, uint64_t b, Type type, bool flushes) {
  const FloatFormat& format = format_of(type);
  const auto flushed = [&](double value) {
    return flushes ? flush_subnormal(value, format) : value;
  };
  uint64_t result = 0;
  for (int shift = 0; shift <= (type.packed ? 16 : 0); shift += 16) {
    const double x = flushed(format.decode(a >> shift)), y = flushed(format.decode(b >> shift));
    double value = x + y;
    // Where the two are equal, they may be zeros of either sign.
    if (which == Op::min) value = x == y && std::signbit(y) ? y : std::fmin(x, y);
    if (which == Op::max) value = x == y && !std::signbit(y) ? y : std::fmax(x, y);
    result |= format.encode(flushed(value)) << shift;
  }
  return result;
}

// The bits of the result that stay undefined, given those of the old value and the operand `a`.
uint64_t still_undefined(const Instruction& op, uint64_t old, uint64_t a) {
  switch (static_cast<Op>(op.variant)) {
    case Op::exchange:
      return 0;
    case Op::bit_and:
      return old & a;
    case Op::bit_or:
      return old & ~a;
    case Op::bit_xor:
      return old;
    default:
      return old != 0 ? ~uint64_t{0} : 0;
  }
}

void atomic(const Instruction& op, Warp& warp, Mask mask) {
  Registers& regs = warp.regs;
  const int bytes = op.type.bytes();
  const auto move = [&](const Access& access, TrackedBytes& memory) {
    StoreBuffer& late = warp.context->store_buffer;
    const bool lags = late.takes(access);
    for_each_lane(access.lanes, [&](int lane) {
      const auto input = [&](size_t i) {
        return regs.get(op.in[i], lane) & low_bits(op.type.bits);
      };
      const auto change = [&op, space = access.region->space, a = input(1),
                           b = input(op.inputs - 1)](uint64_t old) {
        return combine(static_cast<Op>(op.variant), op.type,
                       op.type == kFloat && space == Space::global, old, a, b);
      };
      if (lags) return late.hold(access, lane, change);
      const TrackedValue old = load_bytes(access, memory, lane, 0, bytes);
      TrackedValue next{change(old.value), still_undefined(op, old.undefined, input(1)),
                        old.origin.computed()};
      for (size_t i = 1; i < op.inputs; ++i) {
        if (regs.undefined_bits(op.in[i], lane) == 0) continue;
        next = {next.value, ~uint64_t{0}, regs.origin(op.in[i], lane).computed()};
      }
      store_bytes(access, memory, lane, 0, bytes, next);
      regs.set(op.out[0], lane, old.value);
      regs.set_undefined_bits(op.out[0], lane, old.undefined, old.origin);
    });
  };
  AccessRequest request(warp, op.space, bytes);
  request.take_addresses(op, warp, mask, op.in[0], op.offset);
  request.alignment = op.source_type.bytes();
  for_each_access(op, warp, mask, Access::Kind::atomic, request, move);
}

// A vector is atomic only element by element, and becomes an instruction for each. `source_type`
// has the size to which the address must be aligned: for the first element, that of the whole
// vector.
void decode_atomic(Decoder& d) {
  const size_t which =
      d.require_one({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  const Type type = d.take_type();
  if (type.is_float() && static_cast<Op>(which) != Op::add)
    throw Unsupported("only .add takes floats");
  const auto width = d.take_one({"v2", "v4", "v8"});
  const size_t count = width ? size_t{2} << *width : 1;
  const Space space = d.take_space();
  MemoryOrder order = take_memory_modifiers(d);
  order.strong = order.is_atomic = true;
  order.swaps = static_cast<Op>(which) >= Op::exchange;
  d.take("noftz");
  const bool returns = d.opcode() == "atom";
  const std::vector<Operand> results = returns ? d.next_group() : std::vector<Operand>(count);
  const Address address(d, d.next_operand());
  const std::vector<Operand> values = d.next_group();
  if (results.size() != count || values.size() != count)
    throw InputError("an operand does not match the vector size");
  for (size_t i = 0; i < count; ++i) {
    std::vector inputs{address.base, d.source(values[i], type)};
    if (static_cast<Op>(which) == Op::compare) inputs.push_back(d.source(type));
    const Arg to = returns ? d.destination(results[i], type) : d.temporary(type);
    Instruction& op = d.emit(atomic, {to}, inputs);
    op.flow = Flow::effect;
    op.type = type;
    op.source_type.bits = type.bits * static_cast<int>(i == 0 ? count : 1);
    op.space = space;
    op.offset = address.offset + i * type.bytes();
    op.variant = static_cast<uint32_t>(which);
    op.polls = returns;
    op.order = order;
  }
  take_cache_policy(d);
}

void fence(const Instruction& op, Warp& warp, Mask mask) {
  if (const auto kind = static_cast<Fence>(op.variant);
      kind == Fence::gpu || (kind == Fence::cluster && warp.context->has_clusters()))
    warp.context->store_buffer.drain_block(*warp.block);
  warp.context->notify(&Observer::on_fence, warp, mask, static_cast<Fence>(op.variant));
}

void acquire_map(const Instruction& op, Warp& warp, Mask mask) {
  AccessRequest maps(warp, Space::generic, 0);
  maps.take_addresses(op, warp, mask, op.in[0], op.offset);
  while (mask != 0) {
    const uint64_t address = maps.addresses[first_lane(mask)];
    const Mask lanes =
        mask & lanes_where([&](int lane) { return maps.addresses[lane] == address; });
    warp.context->notify(&Observer::on_map_acquired, warp, lanes, address);
    mask &= ~lanes;
  }
}

void decode_proxy_fence(Decoder& d) {
  if (d.take("tensormap::generic")) {
    d.require_one({"cta", "cluster", "gpu", "sys"});
    if (d.require_one({"release", "acquire"}) == 0) return emit_fence(d, Fence::map_release);
    const Address map(d, d.next_operand());
    d.next_operand();  // Its size, which is always 128.
    emit_effect(d, acquire_map, 0, {map.base}).offset = map.offset;
    return;
  }
  if (d.require_one({"alias", "async"}) == 0) return;  // No two addresses name the same byte here.
  const Space space = d.take_space();
  if (space != Space::global) emit_fence(d, Fence::shared_proxy);
  if (space != Space::shared) emit_fence(d, Fence::global_proxy);
}

void decode_fence(Decoder& d) {
  if (d.take("proxy")) return decode_proxy_fence(d);
  const std::optional<size_t> scope = d.take_one({"cta", "cluster"});
  const bool acquires = !d.take("release");
  const bool releases = !d.take("acquire");
  d.ignore({"sc", "acq_rel", "gl", "gpu", "sys"});
  // These two are taken to order every space, and not only the one that they name.
  d.ignore({"sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  if (d.take("mbarrier_init")) return emit_fence(d, Fence::mbarrier_init);
  if (acquires) emit_fence(d, Fence::acquire);
  if (releases)
    emit_fence(d, scope ? std::array{Fence::block, Fence::cluster}[*scope] : Fence::gpu);
}

}  // namespace

uint64_t combine(AtomicOp which, Type type, bool flushes, uint64_t old, uint64_t a, uint64_t b) {
  if (type.is_float()) return combine_floats(which, old, a, type, flushes);
  const uint64_t bias = type.is_signed() ? uint64_t{1} << (type.bits - 1) : 0;
  switch (which) {
    case Op::add:
      return old + a;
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

void emit_fence(Decoder& decoder, Fence kind) {
  // The others order no access to memory that is under way.
  emit_effect(decoder, fence, kind, {}).is_fence = kind <= Fence::global_proxy;
}

void add_atomic_opcodes(OpcodeTable& table) {
  table["atom"] = table["red"] = decode_atomic;
  table["membar"] = table["fence"] = decode_fence;
}

}  // namespace kerncheck::ptx
