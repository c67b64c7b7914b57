// What every memory instruction shares: address operands, ordering modifiers, and loads and stores
// that go byte by byte.

#include "ptx/instructions/access.hpp"

#include <algorithm>

namespace kerncheck::ptx {
namespace {

int64_t byte_offset(const Access& access, int lane, int byte) {
  if ((access.inside & kLaneBits[lane]) != 0)
    return static_cast<int64_t>(access.offset(lane)) + byte;
  const int64_t offset = access.region->storage_offset(access.address(lane) + byte);
  return offset < 0 ? offset : offset + lane_base(*access.region, access.warp, lane);
}

bool is_racy(const Access& access, int lane, int byte) {
  return (access.racy_lanes() & kLaneBits[lane]) != 0 &&
         (access.racy->bytes[lane] >> byte & 1) != 0;
}

Origin race_origin(const Access& access, int lane) {
  return {access.instruction.pc, Origin::Cause::race, access.racy->races[lane]};
}

}  // namespace

Access::LaneBytes Access::stored_bytes(int lane) const {
  LaneBytes stored{};
  if (payload) {
    std::ranges::copy(payload->data[lane], stored.begin());
    return stored;
  }
  const int count = instruction.inputs - 1, size = bytes >> std::countr_zero<uint32_t>(count);
  for (int i = 0; i < count; ++i) {
    const uint64_t value = warp.regs.get(instruction.in[1 + i], lane);
    std::memcpy(&stored[i * size], &value, size);
  }
  return stored;
}

bool Access::stores_alike(int lane, int other) const {
  if (payload) return payload->data[lane] == payload->data[other];
  return std::all_of(&instruction.in[1], instruction.in.data() + instruction.inputs, [&](Arg arg) {
    return warp.regs.get(arg, lane) == warp.regs.get(arg, other);
  });
}

Address::Address(Decoder& decoder, const Operand& operand) {
  if (operand.kind != Operand::Kind::address || operand.items.size() != 1) {
    throw Unsupported("its address has an unknown form");
  }
  const Operand& inner = operand.items[0];
  const auto reg = decoder.builder().find_register(inner.text);
  base = reg ? *reg : decoder.source(inner, kB64);
  offset = reg ? inner.integer : 0;
}

MemoryOrder take_memory_modifiers(Decoder& decoder) {
  decoder.ignore({"weak", "nc", "ca", "cg", "cs", "cv", "lu", "wb", "wt"});
  decoder.ignore({"gpu", "sys", "mmio"});
  decoder.ignore({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last"});
  decoder.ignore({"L1::no_allocate", "L2::evict_normal", "L2::evict_first", "L2::evict_last"});
  decoder.ignore({"L2::64B", "L2::128B", "L2::256B"});
  MemoryOrder order{.is_volatile = decoder.take("volatile"),
                    .releases = decoder.take_one({"release", "acq_rel"}).has_value(),
                    .is_relaxed = decoder.take("relaxed"),
                    .block_only = decoder.take("cta"),
                    .cluster_only = decoder.take("cluster")};
  order.strong = decoder.take("acquire") || order.is_relaxed || order.is_volatile || order.releases;
  return order;
}

void take_cache_policy(Decoder& decoder) {
  if (decoder.take("L2::cache_hint")) decoder.next_operand();
}

TrackedValue load_bytes(const Access& access, const TrackedBytes& memory, int lane, int skip,
                        int count) {
  TrackedValue result{.origin = {access.instruction.pc, Origin::Cause::unwritten,
                                 access.region->index, 0, access.region->space != Space::shared}};
  for (int byte = 0; byte < count; ++byte) {
    const int64_t offset = byte_offset(access, lane, skip + byte);
    if (offset < 0) {
      result.undefined |= uint64_t{0xff} << (8 * byte);
      if (result.origin.cause == Origin::Cause::unwritten &&
          !access.warp.context->memory.is_from_earlier_launch(result.origin))
        result.origin.cause = Origin::Cause::gap;
      continue;
    }
    result.value |= uint64_t{memory.data()[offset]} << (8 * byte);
    if (is_racy(access, lane, skip + byte)) {
      result.undefined |= uint64_t{0xff} << (8 * byte);
      result.origin = race_origin(access, lane);
      continue;
    }
    const uint8_t undefined = memory.undefined_bits(offset);
    if (undefined == 0) continue;
    result.undefined |= uint64_t{undefined} << (8 * byte);
    result.origin = memory.origin(offset).value_or(result.origin);
  }
  return result;
}

void store_bytes(const Access& access, TrackedBytes& memory, int lane, int skip, int count,
                 const TrackedValue& value) {
  for (int byte = 0; byte < count; ++byte) {
    const int64_t offset = byte_offset(access, lane, skip + byte);
    if (offset < 0) continue;
    memory.data()[offset] = static_cast<uint8_t>(value.value >> (8 * byte));
    const auto undefined = static_cast<uint8_t>(value.undefined >> (8 * byte));
    const bool races = undefined != 0xff && is_racy(access, lane, skip + byte);
    if (undefined == 0 && !races) {
      memory.define(offset, 1);
      continue;
    }
    const Origin origin = access.warp.context->memory.stamp(
        races ? race_origin(access, lane) : value.origin, *access.region, access.instruction.pc);
    memory.set_undefined_bits(offset, races ? 0xff : undefined, origin);
  }
}

}  // namespace kerncheck::ptx
