#pragma once

#include <cstring>

#include "ptx/decode/decoder.hpp"

namespace kerncheck::ptx {

/// A decoded memory operand, `[base+offset]`.
struct Address {
  Arg base;
  uint64_t offset = 0;

  Address(Decoder& decoder, const Operand& operand);
};

/// Ends the launch, as a trap or a failed assertion does.
[[noreturn]] void stop_by_trap(const Instruction& op, const Warp& warp, int lane,
                               const std::string& why);

/// Takes the modifiers for ordering and caching.
MemoryOrder take_memory_modifiers(Decoder& decoder);
/// Takes the cache policy operand, where there is one.
void take_cache_policy(Decoder& decoder);

inline TrackedBytes& memory_of(Region& region, Warp& warp) {
  if (region.space == Space::shared) return warp.block->shared;
  return region.space == Space::local ? warp.local : *region.memory;
}

/// Where a lane's bytes start in storage. Only local memory has separate bytes for each lane.
inline uint32_t lane_base(const Region& region, const Warp& warp, int lane) {
  const int64_t lane_stride = region.space == Space::local ? warp.context->kernel->local_bytes : 0;
  return static_cast<uint32_t>(lane_stride * lane);
}

/// The hardware reads only 32 bits of a shared address.
inline uint64_t address_bits_read(Space space, Arg base) {
  return space == Space::shared || !base.is_wide() ? 0xffffffff : ~uint64_t{0};
}

/// The addresses that an instruction is about to access, before they are sorted into regions. The
/// fields mean what those of Access do.
struct AccessRequest {
  Space space;
  int bytes;
  alignas(32) Lanes<uint64_t> addresses;
  int alignment = bytes;
  uint32_t actor;
  int issuer = -1;
  const Payload* payload = nullptr;
  bool is_of_tensor_map = false;

  AccessRequest(const Warp& warp, Space in, int size)
      : space(in), bytes(size), actor(actor_of(warp.index)) {}

  /// Takes the addresses from a register.
  void take_addresses(const Instruction& op, const Warp& warp, Mask mask, Arg base,
                      uint64_t offset) {
    require_defined(op, warp, base, mask, "an address");
    const uint64_t kept = address_bits_read(space, base);
    if (base.is_wide()) {
      const auto* from = warp.regs.lanes<uint64_t>(base);
      for (int lane = 0; lane < kWarpSize; ++lane) addresses[lane] = (from[lane] + offset) & kept;
    } else {
      const auto* from = warp.regs.lanes<uint32_t>(base);
      for (int lane = 0; lane < kWarpSize; ++lane) addresses[lane] = (from[lane] + offset) & kept;
    }
  }
};

/// Gives `access` those of the `open` lanes that go to the same region and segment as the first of
/// them, and finds their bytes.
[[gnu::noinline]] void resolve(Access& access, Mask open, Space space);

/// The region at `address`, or null if an access to `space` cannot reach it.
inline Region* region_in(Space space, LaunchMemory& memory, uint64_t address) {
  Region* owner = memory.region_at(address);
  // A call's parameters live in local memory.
  const bool suits = owner && (space == Space::generic || space == owner->space ||
                               (space == Space::param && owner->space == Space::local));
  return suits ? owner : nullptr;
}

inline LanePattern& pattern_for(const Access& access) {
  return access.warp.context->patterns[access.instruction.pattern + (access.payload ? 1 : 0)];
}

/// The usual case, where every lane lies in one run of the region's elements. `first` is the
/// address of the first lane. If it returns false, `access` is unchanged.
inline bool resolve_in_one_run(Access& access, const LanePattern& pattern, uint64_t first) {
  const auto extent = static_cast<uint32_t>(pattern.most - pattern.least + access.bytes);
  const int64_t lowest =
      access.warp.context->memory.offset_in_one_run(*access.region, first + pattern.least, extent);
  if (lowest < 0) return false;
  const auto shift = static_cast<uint32_t>(lowest - pattern.least);
  access.lanes = access.inside = pattern.lanes;
  access.lowest = static_cast<uint32_t>(lowest);
  access.end = access.lowest + extent;
  access.spacing = pattern.spacing;
  access.address_bits = static_cast<uint32_t>(first) | pattern.spacing;
  access.address_of_storage = first - shift;
  access.is_coalesced = pattern.stride == access.bytes;
  access.group_stride = pattern.group_stride;
  access.pattern = pattern.number;
#pragma GCC ivdep
  for (int lane = 0; lane < kWarpSize; ++lane)
    access.offsets[lane] = pattern.distances[lane] + shift;
  return true;
}

/// Resolves the whole access that an instruction makes through its first input, if that register
/// has the same pattern as before.
inline bool resolve_as_before(Access& access, Mask lanes) {
  const Instruction& op = access.instruction;
  const LanePattern& pattern = pattern_for(access);
  if (pattern.lanes != lanes) return false;
  uint64_t base = 0;
  const auto has_pattern = [&]<class W>(const W* bases, const auto& distances) {
    const W first = bases[first_lane(lanes)];
    W strays = 0;
    const auto compare = [&](auto&& is_active) {
      for (int lane = 0; lane < kWarpSize; ++lane)
        strays |= ((bases[lane] - first) ^ static_cast<W>(distances[lane])) &
                  (is_active(lane) ? ~W{0} : 0);
    };
    lanes == ~Mask{0} ? compare([](int) { return true; })
                      : compare([&](int lane) { return (lanes & kLaneBits[lane]) != 0; });
    base = first;
    return strays == 0;
  };
  const Registers& regs = access.warp.regs;
  if (!(op.in[0].is_wide() ? has_pattern(regs.lanes<uint64_t>(op.in[0]), pattern.wide_distances)
                           : has_pattern(regs.lanes<uint32_t>(op.in[0]), pattern.distances)))
    return false;
  const uint64_t first = (base + op.offset) & address_bits_read(op.space, op.in[0]);
  access.region = region_in(op.space, access.warp.context->memory, first);
  return access.region && !access.region->is_segmented && access.region->space != Space::local &&
         resolve_in_one_run(access, pattern, first);
}

/// Shows a resolved access to the observers, and then lets `move` carry it out.
template <class Move>
void carry_out(const Access& access, Warp& warp, Move&& move) {
  LaunchContext& context = *warp.context;
  if (access.region && access.region->allocation) context.memory.prepare(access);
  if (context.store_buffer.is_on()) context.store_buffer.before(access);
  ++context.time;
  for (Observer* observer : context.listeners[kAccess]) observer->on_access(access);
  if (access.region)
    move(access, access.peer ? access.peer->shared : memory_of(*access.region, warp));
  if (context.store_buffer.is_on()) context.store_buffer.after();
}

/// Splits an access by region and segment, and carries out each part.
template <class Move>
void for_each_access(const Instruction& op, Warp& warp, Mask mask, Access::Kind kind,
                     const AccessRequest& request, Move&& move) {
  while (mask != 0) {
    Access access(op, warp, kind, request.bytes);
    access.addresses = &request.addresses;
    access.alignment = request.alignment;
    access.actor = request.actor;
    access.issuer = request.issuer;
    access.payload = request.payload;
    access.is_of_tensor_map = request.is_of_tensor_map;
    resolve(access, mask, request.space);
    mask &= ~access.lanes;
    carry_out(access, warp, move);
  }
}

/// As above, for the access that `op` makes through its first input.
template <class Move>
void for_each_access(const Instruction& op, Warp& warp, Mask mask, Access::Kind kind, int bytes,
                     Move&& move) {
  require_defined(op, warp, op.in[0], mask, "an address");
  AccessRequest request(warp, op.space, bytes);
  for (bool has_addresses = false; mask != 0;) {
    Access access(op, warp, kind, bytes);
    access.alignment = bytes;
    access.actor = request.actor;
    if (has_addresses || !resolve_as_before(access, mask)) {
      if (!std::exchange(has_addresses, true))
        request.take_addresses(op, warp, mask, op.in[0], op.offset);
      access.addresses = &request.addresses;
      resolve(access, mask, op.space);
    }
    mask &= ~access.lanes;
    carry_out(access, warp, move);
  }
}

/// The lanes of a load that are inside and not racy, and whose `kBytes` are all defined.
template <int kBytes>
Mask plain_lanes(const Access& access, const TrackedBytes& memory) {
  const Mask whole = access.inside & ~access.racy_lanes();
  if (!memory.mask()) return whole;
  // In an allocation, another core may be storing to the bytes between the lanes.
  if (access.region->space == Space::shared
          ? memory.is_defined_around(access.lowest, access.end)
          : access.is_coalesced &&
                memory.is_defined(access.base + access.lowest, kWarpSize * kBytes))
    return whole;
  using Piece = std::conditional_t<kBytes >= 8, uint64_t, uint32_t>;
  const auto defined = static_cast<Piece>(memory.defined_mask() == 0 ? 0 : low_bits(8 * kBytes));
  const uint8_t* masks = memory.mask() + access.base;
  const auto differences = [&](int lane) {
    Piece any = 0;
    for (size_t skip = 0; skip < kBytes; skip += sizeof(Piece)) {
      Piece piece = 0;
      std::memcpy(&piece, masks + access.offsets[lane] + skip,
                  std::min<size_t>(kBytes, sizeof piece));
      any |= piece ^ defined;
    }
    return any;
  };
  Piece any = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) any |= differences(lane);
  Mask plain = whole;
  for_each_lane(any == 0 ? 0 : whole,
                [&](int lane) { plain &= differences(lane) == 0 ? ~Mask{0} : ~kLaneBits[lane]; });
  return plain;
}

/// Up to 64 bits of one lane's data, with which of those bits are undefined and where they came
/// from.
struct TrackedValue {
  uint64_t value = 0;
  uint64_t undefined = 0;
  Origin origin;
};

// These two go byte by byte, and so also serve a lane that touches a gap between the elements of a
// view. What comes from a gap is undefined, and what goes there is dropped.
[[gnu::noinline]] TrackedValue load_bytes(const Access& access, const TrackedBytes& memory,
                                          int lane, int skip, int count);
[[gnu::noinline]] void store_bytes(const Access& access, TrackedBytes& memory, int lane, int skip,
                                   int count, const TrackedValue& value);

}  // namespace kerncheck::ptx
