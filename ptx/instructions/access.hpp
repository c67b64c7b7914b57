#pragma once

#include "ptx/decoder.hpp"

namespace kerncheck::ptx {

/// Takes the operand `[base+offset]`.
struct Address {
  Arg base;
  uint64_t offset = 0;

  Address(Decoder& decoder, const Operand& operand);
};

/// Takes the modifiers for ordering and caching.
Ordering take_memory_modifiers(Decoder& decoder);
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

/// Where the lanes of an instruction reach, and on whose behalf.
struct Reach {
  Space space;
  int bytes;
  Lanes<uint64_t> addresses;
  int alignment = bytes;
  uint32_t actor;
  int issuer = -1;
  const Parcel* parcel = nullptr;

  Reach(const Warp& warp, Space in, int size)
      : space(in), bytes(size), actor(actor_of(warp.index)) {}

  /// Takes the addresses from a register.
  void aim(const Instruction& op, const Warp& warp, Mask mask, Arg base, uint64_t offset) {
    require_defined(op, warp, base, mask, "an address");
    // The hardware reads only 32 bits of a shared address.
    const uint64_t kept = space == Space::shared || !base.is_wide() ? 0xffffffff : ~uint64_t{0};
    if (base.is_wide()) {
      const auto* from = warp.regs.lanes<uint64_t>(base);
      for (int lane = 0; lane < kWarpSize; ++lane) addresses[lane] = (from[lane] + offset) & kept;
    } else {
      const auto* from = warp.regs.lanes<uint32_t>(base);
      for (int lane = 0; lane < kWarpSize; ++lane) addresses[lane] = (from[lane] + offset) & kept;
    }
  }
};

/// Splits an access by region, shows each part to the observers, and then lets `move` carry it out.
template <class Move>
void for_each_access(const Instruction& op, Warp& warp, Mask mask, Access::Kind kind,
                     const Reach& reach, Move&& move) {
  const Lanes<uint64_t>& addresses = reach.addresses;
  while (mask != 0) {
    const uint64_t first = addresses[first_lane(mask)];
    const int window = first >> 32 != 0 ? kFarWindowBits : kNearWindowBits;
    Access access{.instruction = op,
                  .warp = warp,
                  .kind = kind,
                  .bytes = reach.bytes,
                  .addresses = addresses,
                  .region = warp.machine->memory.region_at(first),
                  .alignment = reach.alignment,
                  .actor = reach.actor,
                  .issuer = reach.issuer,
                  .parcel = reach.parcel};
    access.lanes =
        mask & lanes_where([&](int lane) { return (addresses[lane] ^ first) >> window == 0; });
    mask &= ~access.lanes;
    const Space space = access.region ? access.region->space : reach.space;
    // A call's parameters live in local memory.
    const bool is_call_parameter = reach.space == Space::param && space == Space::local;
    if (reach.space != Space::generic && reach.space != space && !is_call_parameter) {
      access.region = nullptr;
    }
    access.outside = access.lanes;
    if (access.region) resolve(access);
    LateStores& late = warp.machine->late_stores;
    if (late.is_on()) late.before(access);
    ++warp.machine->time;
    warp.machine->notify(&Observer::on_access, access);
    if (access.region) move(access, arena_of(*access.region, warp));
    if (late.is_on()) late.after();
  }
}

/// The same, for the access that `op` makes through its first input.
template <class Move>
void for_each_access(const Instruction& op, Warp& warp, Mask mask, Access::Kind kind, int bytes,
                     Move&& move) {
  Reach reach(warp, op.space, bytes);
  reach.aim(op, warp, mask, op.in[0], op.offset);
  for_each_access(op, warp, mask, kind, reach, move);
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
