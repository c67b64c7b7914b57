#pragma once

#include "ptx/decoder.hpp"

namespace kerncheck::ptx {

/// Takes the operand `[base+offset]`.
struct Address {
  Arg base;
  uint64_t offset = 0;

  Address(Decoder& decoder, const Operand& operand);
};

/// Takes the modifiers for ordering and caching. Returns whether other threads' stores matter.
bool take_memory_modifiers(Decoder& decoder);
/// Takes the cache policy operand, where there is one.
void take_cache_policy(Decoder& decoder);

inline Arena& arena_of(Region& region, Warp& warp) {
  if (region.space == Space::shared) return warp.block->shared;
  return region.space == Space::local ? warp.local : region.arena;
}

/// Where a lane's bytes start in its arena: local memory has a stretch for each lane.
inline uint32_t lane_base(const Region& region, const Warp& warp, int lane) {
  const int64_t stretch = region.space == Space::local ? warp.machine->program->local_bytes : 0;
  return static_cast<uint32_t>(stretch * lane);
}

/// Sorts the lanes of `access` into inside, outside and neither, and finds their offsets.
inline void resolve(Access& access) {
  const Region& region = *access.region;
  const auto size = static_cast<uint64_t>(access.bytes);
  const auto fits = [&](uint64_t from, uint64_t length) -> Mask {
    if (length < size) return 0;
    return lanes_where([&](int lane) { return access.addresses[lane] - from <= length - size; });
  };
  Mask open = access.lanes & fits(region.address, region.span_bytes());
  access.outside = access.lanes & ~open;
  const uint32_t stretch = lane_base(region, access.warp, 1);
  while (open != 0) {
    const int first = first_lane(open);
    const auto offset = static_cast<int64_t>(access.addresses[first] - region.address);
    const auto run = region.view.run_at(offset >> std::countr_zero<uint32_t>(region.element_bytes));
    open &= open - 1;
    if (!run) continue;
    const uint64_t from = region.address + run->offset * region.element_bytes;
    const Mask lanes =
        run->length == region.view.span()
            ? open | kLaneBits[first]
            : (open | kLaneBits[first]) & fits(from, run->length * region.element_bytes);
    const auto shift =
        static_cast<uint32_t>(region.arena_offset + run->position * region.element_bytes - from);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t place = static_cast<uint32_t>(access.addresses[lane]) + shift + stretch * lane;
      access.offsets[lane] |= (lanes & kLaneBits[lane]) != 0 ? place : 0;
    }
    access.inside |= lanes;
    open &= ~lanes;
  }
}

/// Splits the access that `op` makes through its first input by region, shows each part to the
/// observers, and then lets `move` carry it out.
template <class Move>
void for_each_access(const Instruction& op, Warp& warp, Mask mask, Access::Kind kind, int bytes,
                     Move&& move) {
  require_defined(op, warp, op.in[0], mask, "an address");
  Lanes<uint64_t> addresses;
  if (op.in[0].is_wide()) {
    const auto* base = warp.regs.lanes<uint64_t>(op.in[0]);
    for (int lane = 0; lane < kWarpSize; ++lane) addresses[lane] = base[lane] + op.offset;
  } else {
    const auto* base = warp.regs.lanes<uint32_t>(op.in[0]);
    const auto offset = static_cast<uint32_t>(op.offset);
    for (int lane = 0; lane < kWarpSize; ++lane) addresses[lane] = base[lane] + offset;
  }
  // The hardware reads only 32 bits of a shared address.
  if (op.space == Space::shared) {
    for (uint64_t& address : addresses) address &= 0xffffffff;
  }
  while (mask != 0) {
    const uint64_t first = addresses[first_lane(mask)];
    const int window = first >> 32 != 0 ? kFarWindowBits : kNearWindowBits;
    Access access{op, warp, kind, bytes, addresses, warp.machine->memory.region_at(first)};
    access.lanes =
        mask & lanes_where([&](int lane) { return (addresses[lane] ^ first) >> window == 0; });
    mask &= ~access.lanes;
    const Space space = access.region ? access.region->space : op.space;
    // A call's parameters live in local memory.
    const bool is_call_parameter = op.space == Space::param && space == Space::local;
    if (op.space != Space::generic && op.space != space && !is_call_parameter) {
      access.region = nullptr;
    }
    access.outside = access.lanes;
    if (access.region) resolve(access);
    warp.machine->notify(&Observer::on_access, access);
    if (access.region) move(access, arena_of(*access.region, warp));
  }
}

/// A value read from memory, with what is known of it.
struct Loaded {
  uint64_t value = 0;
  uint64_t undefined = 0;
  Origin origin;
};

// These two go byte by byte, and so also serve a lane that touches a gap. What comes from a gap is
// undefined, and what goes there is dropped.
Loaded load_bytes(const Access& access, const Arena& arena, int lane, int skip, int count);
void store_bytes(const Access& access, Arena& arena, int lane, int skip, int count,
                 const Loaded& value);

}  // namespace kerncheck::ptx
