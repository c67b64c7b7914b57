// Finds where the bytes of an access are stored.

#include "ptx/exec/cluster.hpp"
#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {
namespace {

// Lanes that are 2^29 bytes apart or more are resolved the slow way.
constexpr int kNearbyBits = 29;

// Returns false if the lanes are too far apart to have a pattern.
bool learn_pattern(const Access& access, Mask lanes, LanePattern& pattern) {
  const Lanes<uint64_t>& addresses = *access.addresses;
  const uint64_t first = addresses[first_lane(lanes)];
  Lanes<int32_t> distances;
  uint64_t far = 0;
  const auto measure = [&](auto&& is_active) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const uint64_t distance = (addresses[lane] - first) & (is_active(lane) ? ~uint64_t{0} : 0);
      far |= distance + (uint64_t{1} << kNearbyBits);
      distances[lane] = static_cast<int32_t>(distance);
    }
  };
  lanes == ~Mask{0} ? measure([](int) { return true; })
                    : measure([&](int lane) { return (lanes & kLaneBits[lane]) != 0; });
  if (far >> (kNearbyBits + 1) != 0) return false;

  int32_t changes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) changes |= distances[lane] ^ pattern.distances[lane];
  if (changes == 0 && lanes == pattern.lanes) return true;
  int32_t least = 0, most = 0;
  uint32_t spacing = 0, strays = ~lanes;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    least = std::min(least, distances[lane]);
    most = std::max(most, distances[lane]);
    spacing |= distances[lane];
    strays |= distances[lane] - lane * distances[1];
  }
  uint32_t group_strays = ~lanes;
  for (uint32_t lead = 0; lead < kWarpSize; lead += Access::kLanesPerGroup) {
    for (uint32_t i = 0; i < Access::kLanesPerGroup; ++i)
      group_strays |= distances[lead + i] - i * distances[1] - distances[lead];
  }
  pattern = {distances,
             {},
             lanes,
             least,
             most,
             spacing,
             strays == 0 ? distances[1] : 0,
             ++access.warp.context->patterns_seen,
             group_strays == 0 ? distances[1] : -1};
  std::ranges::copy(distances, pattern.wide_distances.begin());
  return true;
}

bool resolve_together(Access& access, Mask lanes) {
  LanePattern& pattern = pattern_for(access);
  if (!learn_pattern(access, lanes, pattern) ||
      !resolve_in_one_run(access, pattern, access.address(first_lane(lanes))))
    return false;
  if (const uint32_t lane_stride = lane_base(*access.region, access.warp, 1); lane_stride != 0) {
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) access.offsets[lane] += lane_stride * lane;
    access.end += lane_stride * (kWarpSize - 1);
    access.is_coalesced = false;
    access.group_stride = -1;
  }
  return true;
}

void summarize(Access& access) {
  if (access.inside == 0) return;
  const uint32_t first = access.offsets[first_lane(access.inside)];
  uint32_t least = first, most = first, spacing = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t offset = (access.inside & kLaneBits[lane]) != 0 ? access.offsets[lane] : first;
    access.offsets[lane] = offset;
    least = std::min(least, offset);
    most = std::max(most, offset);
    spacing |= offset - first;
  }
  access.lowest = least;
  access.end = most + access.bytes;
  access.spacing = spacing;
}

// Sorts the lanes of `access` into inside, outside and neither, and finds their offsets.
void resolve_by_runs(Access& access) {
  const Region& region = *access.region;
  const auto size = static_cast<uint64_t>(access.bytes);
  const auto fits = [&](uint64_t from, uint64_t length) -> Mask {
    if (length < size) return 0;
    return lanes_where([&](int lane) { return (*access.addresses)[lane] - from <= length - size; });
  };
  Mask open = access.lanes & fits(region.address, region.span_bytes());
  access.outside = access.lanes & ~open;
  const uint32_t lane_stride = lane_base(region, access.warp, 1);
  if (region.is_segmented && open != 0) {
    const uint64_t offset =
        (*access.addresses)[first_lane(open)] - region.address + region.base_offset;
    access.base = offset >> Region::kSegmentBits << Region::kSegmentBits;
  }
  while (open != 0) {
    const int first = first_lane(open);
    const auto offset = static_cast<int64_t>((*access.addresses)[first] - region.address);
    const auto run = region.view.run_at(offset >> std::countr_zero<uint32_t>(region.element_bytes));
    open &= open - 1;
    if (!run) continue;
    const uint64_t from = region.address + run->offset * region.element_bytes;
    const Mask lanes =
        run->length == region.view.span()
            ? open | kLaneBits[first]
            : (open | kLaneBits[first]) & fits(from, run->length * region.element_bytes);
    const auto shift = static_cast<uint32_t>(region.storage_offset(*run) - access.base - from);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t place =
          static_cast<uint32_t>((*access.addresses)[lane]) + shift + lane_stride * lane;
      access.offsets[lane] |= (lanes & kLaneBits[lane]) != 0 ? place : 0;
    }
    access.inside |= lanes;
    open &= ~lanes;
  }
  summarize(access);
}

// `owner` holds the first lane's address, though perhaps in the wrong state space.
void resolve_apart(Access& access, Mask open, const Region* owner) {
  const uint64_t first = (*access.addresses)[first_lane(open)];
  const int far_bits = owner && owner->is_segmented ? Region::kSegmentBits : kFarWindowBits;
  const int window = is_far(first) ? far_bits : kNearWindowBits;
  access.lanes = open & lanes_where([&](int lane) {
                   return ((*access.addresses)[lane] ^ first) >> window == 0;
                 });
  if (const Device& device = access.warp.context->memory.device();
      is_far(first) && device.is_mapped(first)) {
    for_each_lane(access.lanes, [&](int lane) {
      if (device.find(access.address(lane)) != device.find(first)) access.lanes &= ~kLaneBits[lane];
    });
  }
  access.outside = access.lanes;
  access.offsets = {};
  uint32_t bits = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    bits |= (access.lanes & kLaneBits[lane]) != 0 ? static_cast<uint32_t>((*access.addresses)[lane])
                                                  : 0;
  access.address_bits = bits;
  if (access.region) resolve_by_runs(access);
}

// Sends the access to the peer that its first lane names. Returns the lanes that go there too.
Mask turn_to_peer(Access& access, Mask open) {
  const uint64_t first = access.address(first_lane(open));
  const SharedPlace place = locate_shared(access.warp, first);
  if (!place.block) return open;
  open &=
      lanes_where([&](int lane) { return (access.address(lane) ^ first) >> kNearWindowBits == 0; });
  Lanes<uint64_t>& addresses = access.warp.context->peer_addresses;
  for (int lane = 0; lane < kWarpSize; ++lane)
    addresses[lane] = access.address(lane) - first + place.address;
  access.addresses = &addresses;
  if (place.block != access.warp.block) access.peer = place.block;
  return open;
}

}  // namespace

void resolve(Access& access, Mask open, Space space) {
  LaunchMemory& memory = access.warp.context->memory;
  if (is_peer_address(access.address(first_lane(open)))) open = turn_to_peer(access, open);
  const uint64_t first = access.address(first_lane(open));
  access.region = region_in(space, memory, first);
  with_vectors([&] {
    if (!access.region || access.region->is_segmented || !resolve_together(access, open))
      resolve_apart(access, open, memory.region_at(first));
  });
}

}  // namespace kerncheck::ptx
