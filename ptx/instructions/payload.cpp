// Moves a Payload from and to memory, for copies, matrix moves and mbarriers.

#include "ptx/instructions/payload.hpp"

#include <algorithm>
#include <cstring>

namespace kerncheck::ptx {
namespace {

constexpr int kWord = 8;

// Copies the lanes whose bytes are all defined, and returns them.
template <int kBytes>
Mask load_plain(const Access& access, const TrackedBytes& memory, Payload& payload) {
  const Mask plain = with_vectors([&] { return plain_lanes<kBytes>(access, memory); });
  const uint8_t* data = memory.data() + access.base;
  for_each_lane(plain, [&](int lane) {
    std::memcpy(payload.data[lane].data(), data + access.offsets[lane], kBytes);
  });
  return plain;
}

template <int kBytes>
Mask store_plain(const Access& access, TrackedBytes& memory, const Payload& payload) {
  const Mask plain = access.inside & ~access.racy_lanes() & ~payload.undefined_lanes;
  for_each_lane(plain, [&](int lane) {
    std::memcpy(memory.data() + access.offset(lane), payload.data[lane].data(), kBytes);
    memory.define(access.offset(lane), kBytes);
  });
  return plain;
}

// Calls `move.operator()<bytes>()` for the usual sizes. For any other, no lane counts as moved.
template <class Move>
Mask for_usual_size(const Access& access, Move&& move) {
  if (access.inside == 0) return 0;
  switch (access.bytes) {
    case 2:
      return move.template operator()<2>();
    case 4:
      return move.template operator()<4>();
    case 8:
      return move.template operator()<8>();
    case 16:
      return move.template operator()<16>();
    default:
      return 0;
  }
}

}  // namespace

TrackedValue take_bytes(const Payload& payload, int lane, int skip, int count) {
  TrackedValue result{.origin = payload.origins[lane]};
  for (int byte = 0; byte < count; ++byte) {
    result.value |= uint64_t{payload.data[lane][skip + byte]} << (8 * byte);
    result.undefined |= uint64_t{payload.undefined[lane][skip + byte]} << (8 * byte);
  }
  return result;
}

void put_bytes(Payload& payload, int lane, int skip, int count, const TrackedValue& value) {
  for (int byte = 0; byte < count; ++byte) {
    payload.data[lane][skip + byte] = static_cast<uint8_t>(value.value >> (8 * byte));
    payload.undefined[lane][skip + byte] = static_cast<uint8_t>(value.undefined >> (8 * byte));
  }
  if ((value.undefined & low_bits(8 * count)) == 0) return;
  payload.origins[lane] = value.origin;
  payload.undefined_lanes |= kLaneBits[lane];
}

void load_payload(const Instruction& op, Warp& warp, Mask mask, const AccessRequest& from,
                  Payload& payload) {
  const auto move = [&](const Access& access, const TrackedBytes& memory) {
    for_each_lane(access.lanes & payload.undefined_lanes,
                  [&](int lane) { payload.undefined[lane] = {}; });
    payload.undefined_lanes &= ~access.lanes;
    const Mask plain = for_usual_size(
        access, [&]<int kBytes> { return load_plain<kBytes>(access, memory, payload); });
    for_each_lane(access.lanes & ~plain, [&](int lane) {
      for (int skip = 0; skip < from.bytes; skip += kWord) {
        const int count = std::min(kWord, from.bytes - skip);
        put_bytes(payload, lane, skip, count, load_bytes(access, memory, lane, skip, count));
      }
    });
  };
  for_each_access(op, warp, mask, Access::Kind::load, from, move);
}

void store_payload(const Instruction& op, Warp& warp, Mask mask, AccessRequest to,
                   const Payload& payload) {
  to.payload = &payload;
  const auto move = [&](const Access& access, TrackedBytes& memory) {
    const Mask plain = for_usual_size(
        access, [&]<int kBytes> { return store_plain<kBytes>(access, memory, payload); });
    for_each_lane(access.lanes & ~plain, [&](int lane) {
      for (int skip = 0; skip < to.bytes; skip += kWord) {
        const int count = std::min(kWord, to.bytes - skip);
        store_bytes(access, memory, lane, skip, count, take_bytes(payload, lane, skip, count));
      }
    });
  };
  for_each_access(op, warp, mask, Access::Kind::store, to, move);
}

void misuse(const Instruction& op, const Warp& warp, int lane, const std::string& why) {
  warp.context->notify(&Observer::on_misuse, op, warp, lane, why);
  throw Unsupported("{}", why);
}

}  // namespace kerncheck::ptx
