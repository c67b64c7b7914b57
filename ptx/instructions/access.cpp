#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {
namespace {

int64_t byte_offset(const Access& access, int lane, int byte) {
  if ((access.inside & kLaneBits[lane]) != 0) return int64_t{access.offsets[lane]} + byte;
  const int64_t offset = access.region->storage_offset(access.addresses[lane] + byte);
  return offset < 0 ? offset : offset + lane_base(*access.region, access.warp, lane);
}

bool is_tainted(const Access& access, int lane, int byte) {
  return (access.tainted() & kLaneBits[lane]) != 0 && (access.taint->bytes[lane] >> byte & 1) != 0;
}

Origin race_origin(const Access& access, int lane) {
  return {.pc = access.instruction.pc, .race = access.taint->races[lane]};
}

}  // namespace

uint8_t Access::stored_byte(int lane, int byte) const {
  if (parcel) return parcel->data[lane][byte];
  const int size = bytes / (instruction.inputs - 1);
  return static_cast<uint8_t>(warp.regs.get(instruction.in[1 + byte / size], lane) >>
                              (byte % size * 8));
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

Ordering take_memory_modifiers(Decoder& decoder) {
  decoder.ignore({"weak", "nc", "ca", "cg", "cs", "cv", "lu", "wb", "wt"});
  decoder.ignore({"cluster", "gpu", "sys", "mmio"});
  decoder.ignore({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last"});
  decoder.ignore({"L1::no_allocate", "L2::evict_normal", "L2::evict_first", "L2::evict_last"});
  decoder.ignore({"L2::64B", "L2::128B", "L2::256B"});
  Ordering order{.is_volatile = decoder.take("volatile"),
                 .releases = decoder.take_one({"release", "acq_rel"}).has_value(),
                 .block_only = decoder.take("cta")};
  order.strong = decoder.take_one({"relaxed", "acquire"}) || order.is_volatile || order.releases;
  return order;
}

void take_cache_policy(Decoder& decoder) {
  if (decoder.take("L2::cache_hint")) decoder.next_operand();
}

Loaded load_bytes(const Access& access, const Arena& arena, int lane, int skip, int count) {
  Loaded result{.origin = {access.instruction.pc, access.region->index}};
  for (int byte = 0; byte < count; ++byte) {
    const int64_t offset = byte_offset(access, lane, skip + byte);
    if (offset < 0) {
      result.undefined |= uint64_t{0xff} << (8 * byte);
      result.origin.from_gap = true;
      continue;
    }
    result.value |= uint64_t{arena.data[offset]} << (8 * byte);
    if (is_tainted(access, lane, skip + byte)) {
      result.undefined |= uint64_t{0xff} << (8 * byte);
      result.origin = race_origin(access, lane);
      continue;
    }
    if (arena.undefined.empty() || arena.undefined[offset] == 0) continue;
    result.undefined |= uint64_t{arena.undefined[offset]} << (8 * byte);
    if (arena.was_written(offset)) result.origin = arena.origins[offset];
  }
  return result;
}

void store_bytes(const Access& access, Arena& arena, int lane, int skip, int count,
                 const Loaded& value) {
  for (int byte = 0; byte < count; ++byte) {
    const int64_t offset = byte_offset(access, lane, skip + byte);
    if (offset < 0) continue;
    arena.data[offset] = static_cast<uint8_t>(value.value >> (8 * byte));
    const auto undefined = static_cast<uint8_t>(value.undefined >> (8 * byte));
    if (undefined != 0xff && is_tainted(access, lane, skip + byte)) {
      arena.set_undefined_bits(offset, 0xff, race_origin(access, lane));
    } else {
      arena.set_undefined_bits(offset, undefined, value.origin);
    }
  }
}

}  // namespace kerncheck::ptx
