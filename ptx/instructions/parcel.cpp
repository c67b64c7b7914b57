#include "ptx/instructions/parcel.hpp"

#include <algorithm>
#include <cstring>

namespace kerncheck::ptx {
namespace {

constexpr int kWord = 8;

bool all_zero(const uint8_t* bytes, int count) {
  static constexpr std::array<uint8_t, Parcel::kBytes> kZeros{};
  return count == Parcel::kBytes ? std::memcmp(bytes, kZeros.data(), Parcel::kBytes) == 0
                                 : std::memcmp(bytes, kZeros.data(), count) == 0;
}

}  // namespace

Loaded take_bytes(const Parcel& parcel, int lane, int skip, int count) {
  Loaded result{.origin = parcel.origins[lane]};
  for (int byte = 0; byte < count; ++byte) {
    result.value |= uint64_t{parcel.data[lane][skip + byte]} << (8 * byte);
    result.undefined |= uint64_t{parcel.undefined[lane][skip + byte]} << (8 * byte);
  }
  return result;
}

void put_bytes(Parcel& parcel, int lane, int skip, int count, const Loaded& value) {
  for (int byte = 0; byte < count; ++byte) {
    parcel.data[lane][skip + byte] = static_cast<uint8_t>(value.value >> (8 * byte));
    parcel.undefined[lane][skip + byte] = static_cast<uint8_t>(value.undefined >> (8 * byte));
  }
  if ((value.undefined & low_bits(8 * count)) != 0) parcel.origins[lane] = value.origin;
}

void load_parcel(const Instruction& op, Warp& warp, Mask mask, const Reach& from, Parcel& parcel) {
  const auto move = [&](const Access& access, const Arena& arena) {
    const Mask whole = access.inside & ~access.tainted();
    for_each_lane(access.lanes, [&](int lane) {
      const uint32_t offset = access.offsets[lane];
      if ((whole & kLaneBits[lane]) != 0 &&
          (arena.undefined.empty() || all_zero(&arena.undefined[offset], from.bytes))) {
        std::memcpy(parcel.data[lane].data(), &arena.data[offset], from.bytes);
        parcel.undefined[lane] = {};
        return;
      }
      for (int skip = 0; skip < from.bytes; skip += kWord) {
        const int count = std::min(kWord, from.bytes - skip);
        put_bytes(parcel, lane, skip, count, load_bytes(access, arena, lane, skip, count));
      }
    });
  };
  for_each_access(op, warp, mask, Access::Kind::load, from, move);
}

void store_parcel(const Instruction& op, Warp& warp, Mask mask, Reach to, const Parcel& parcel) {
  to.parcel = &parcel;
  const auto move = [&](const Access& access, Arena& arena) {
    const Mask plain = access.inside & ~access.tainted() & lanes_where([&](int lane) {
                         return all_zero(parcel.undefined[lane].data(), Parcel::kBytes);
                       });
    for_each_lane(plain, [&](int lane) {
      std::memcpy(&arena.data[access.offsets[lane]], parcel.data[lane].data(), to.bytes);
      if (!arena.undefined.empty())
        std::memset(&arena.undefined[access.offsets[lane]], 0, to.bytes);
    });
    for_each_lane(access.lanes & ~plain, [&](int lane) {
      for (int skip = 0; skip < to.bytes; skip += kWord) {
        const int count = std::min(kWord, to.bytes - skip);
        store_bytes(access, arena, lane, skip, count, take_bytes(parcel, lane, skip, count));
      }
    });
  };
  for_each_access(op, warp, mask, Access::Kind::store, to, move);
}

void misuse(const Instruction& op, const Warp& warp, int lane, const std::string& why) {
  warp.machine->notify(&Observer::on_misuse, op, warp, lane, why);
  throw Unsupported("{}", why);
}

}  // namespace kerncheck::ptx
