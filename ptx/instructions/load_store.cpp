// Plain loads and stores, and the instructions that convert or test addresses.

#include <cstring>
#include <limits>

#include "ptx/instructions/payload.hpp"

namespace kerncheck::ptx {
namespace {

constexpr size_t kCacheLine = 64, kPrefetchDistance = 2048;

// Gives each lane's `kCount` elements to `take(element, lane, value)`.
template <class T, int kCount, class Take>
void read_lanes(const Access& access, const uint8_t* data, const Take& take) {
  const auto read_some = [&](size_t first, size_t count, const auto& place_of) {
#pragma GCC ivdep
    for (size_t lane = 0; lane < count; ++lane) {
      for (int i = 0; i < kCount; ++i) {
        T value;
        std::memcpy(&value, place_of(lane) + i * sizeof(T), sizeof(T));
        take(i, first + lane, value);
      }
    }
  };
  const auto read = [&](const auto& place_of) { read_some(0, kWarpSize, place_of); };
  const uint8_t* lowest = data + access.lowest;
  if (access.is_coalesced) {
    // A later warp most likely loads what follows.
    for (size_t skip = 0; skip < kWarpSize * kCount * sizeof(T); skip += kCacheLine)
      __builtin_prefetch(lowest + kPrefetchDistance + skip);
    return read([&](size_t lane) { return lowest + lane * kCount * sizeof(T); });
  }
  if (access.end - access.lowest == kCount * sizeof(T)) return read([&](size_t) { return lowest; });
  // A tile is mostly read a row at a time, or one element of each row.
  const auto read_groups = [&](size_t stride) {
#pragma GCC unroll 4
    for (size_t lead = 0; lead < kWarpSize; lead += Access::kLanesPerGroup) {
      const uint8_t* start = data + access.offsets[lead];
      read_some(lead, Access::kLanesPerGroup, [=](size_t i) { return start + i * stride; });
    }
  };
  if (access.group_stride == 0) return read_groups(0);
  if (access.group_stride == kCount * sizeof(T)) return read_groups(kCount * sizeof(T));
  read([&](size_t lane) { return data + access.offsets[lane]; });
}

template <class T, int kCount>
void load_plain_lanes(const Access& access, const uint8_t* data, Registers& regs, Mask lanes) {
  const Instruction& op = access.instruction;
  // A whole warp's values go straight to their registers.
  std::array<Lanes<Word<T>>, kCount> held;
  std::array<Word<T>*, kCount> to;
  for (int i = 0; i < kCount; ++i)
    to[i] = lanes == ~Mask{0} ? regs.whole<Word<T>>(op.out[i]).data() : held[i].data();
  read_lanes<T, kCount>(access, data, [to](int i, size_t lane, T value) { to[i][lane] = value; });
  for (int i = 0; i < kCount; ++i) {
    if (lanes != ~Mask{0}) regs.write(op.out[i], held[i], lanes);
    regs.define(op.out[i], lanes);
  }
}

[[gnu::noinline]] void load_tracked(const Access& access, const TrackedBytes& memory,
                                    Registers& regs, Mask lanes) {
  const Instruction& op = access.instruction;
  const int size = access.bytes / op.outputs;
  for (int i = 0; i < op.outputs; ++i) {
    for_each_lane(lanes, [&](int lane) {
      const TrackedValue loaded = load_bytes(access, memory, lane, i * size, size);
      regs.set(op.out[i], lane, loaded.value);
      regs.set_undefined_bits(op.out[i], lane, loaded.undefined, loaded.origin);
    });
  }
}

template <class T, int kCount>
void load(const Instruction& op, Warp& warp, Mask mask) {
  constexpr int kBytes = sizeof(T) * kCount;
  const auto move = [&](const Access& access, const TrackedBytes& memory) {
    const Mask plain = access.inside == 0 ? 0 : plain_lanes<kBytes>(access, memory);
    if (plain != 0)
      load_plain_lanes<T, kCount>(access, memory.data() + access.base, warp.regs, plain);
    if (plain != access.lanes) load_tracked(access, memory, warp.regs, access.lanes & ~plain);
  };
  for_each_access(op, warp, mask, Access::Kind::load, kBytes, move);
}

[[gnu::noinline]] void store_late(const Access& access) {
  for_each_lane(access.lanes, [&](int lane) {
    const uint64_t value = access.warp.regs.get(access.instruction.in[1], lane);
    access.warp.context->store_buffer.hold(access, lane, [value](uint64_t) { return value; });
  });
}

[[gnu::noinline]] void store_tracked(const Access& access, TrackedBytes& memory, Mask lanes) {
  const Instruction& op = access.instruction;
  const Registers& regs = access.warp.regs;
  const int size = access.bytes / (op.inputs - 1);
  for (int i = 1; i < op.inputs; ++i) {
    for_each_lane(lanes, [&](int lane) {
      store_bytes(access, memory, lane, (i - 1) * size, size,
                  {regs.get(op.in[i], lane), regs.undefined_bits(op.in[i], lane),
                   regs.origin(op.in[i], lane)});
    });
  }
}

template <class T, int kCount>
void store(const Instruction& op, Warp& warp, Mask mask) {
  constexpr int kBytes = sizeof(T) * kCount;
  const auto move = [&](const Access& access, TrackedBytes& memory) {
    if (const StoreBuffer& late = warp.context->store_buffer; late.is_on() && late.takes(access))
      return store_late(access);
    Mask plain = access.inside & ~access.racy_lanes();
    std::array<const Word<T>*, kCount> values;
    for (int i = 0; i < kCount; ++i) {
      plain &= ~warp.regs.undefined(op.in[1 + i]);
      values[i] = warp.regs.lanes<Word<T>>(op.in[1 + i]);
    }
    const auto write = [values](uint8_t* place, size_t lane) {
      for (int i = 0; i < kCount; ++i) {
        const auto value = static_cast<T>(values[i][lane]);
        std::memcpy(place + i * sizeof(T), &value, sizeof(T));
      }
    };
    uint8_t* data = memory.data() + access.base;
    uint8_t* masks = memory.mask() ? memory.mask() + access.base : nullptr;
    const uint8_t defined = memory.defined_mask();
    if (plain == ~Mask{0} && access.is_coalesced) {
      uint8_t* lowest = data + access.lowest;
#pragma GCC ivdep
      for (size_t lane = 0; lane < kWarpSize; ++lane) write(lowest + lane * kBytes, lane);
      // One memset of them all would be a `rep stos`, which is slow to start.
      for (int skip = 0; masks && skip < kWarpSize * kBytes; skip += kWarpSize)
        std::memset(masks + access.lowest + skip, defined, kWarpSize);
      return;
    }
    const auto put = [&](int lane) {
      const uint32_t offset = access.offsets[lane];
      write(data + offset, lane);
      if (masks) std::memset(masks + offset, defined, kBytes);
    };
    for_each_lane(plain, put);
    if (plain != 0 && warp.context->schedule.first_lane_wins()) put(first_lane(plain));
    if (plain != access.lanes) store_tracked(access, memory, access.lanes & ~plain);
  };
  for_each_access(op, warp, mask, Access::Kind::store, kBytes, move);
}

// Calls `pick.operator()<T, kCount>()`, for `count` elements of `type`.
template <class Pick>
Handler for_shape(Type type, size_t count, Pick&& pick) {
  if (type == kPred) throw InputError("a predicate has no place in memory");
  const auto for_count = [&]<class T>(T) {
    if (count == 1) return pick.template operator()<T, 1>();
    if (count == 2) return pick.template operator()<T, 2>();
    return count == 4 ? pick.template operator()<T, 4>() : pick.template operator()<T, 8>();
  };
  if (type.bits == 8) return for_count(uint8_t{});
  return type.bits == 16 ? for_count(uint16_t{}) : for_word(type, for_count);
}

std::vector<Operand> take_elements(Decoder& d, Type type) {
  const auto width = d.take_one({"v2", "v4", "v8"});
  std::vector<Operand> elements = d.next_group();
  if (elements.size() != (width ? size_t{2} << *width : 1)) {
    throw InputError("the operand does not match the vector size");
  }
  if (elements.size() * type.bytes() > Storage::kMaxLaneBytes)
    throw Unsupported("it moves over 32 bytes");
  return elements;
}

// A kernel's parameter is the same for every thread, so reading one needs no memory access.
bool read_parameter(Decoder& d, const Operand& operand, const std::vector<Arg>& results,
                    Type type) {
  const Symbol* symbol =
      operand.items.size() == 1 ? d.builder().find_symbol(operand.items[0].text) : nullptr;
  if (!symbol || symbol->space != Space::param) return false;
  const auto size = static_cast<uint64_t>(symbol->bytes);
  uint64_t offset = operand.items[0].integer;
  if (offset > size || offset + results.size() * type.bytes() > size) return false;
  offset += symbol->base_offset;
  for (const Arg result : results) {
    const Arg value = d.builder().new_constant(type.bits);
    d.builder().kernel().parameter_reads.push_back({value, offset, type.bytes()});
    d.emit_resize(result, value, type);
    offset += type.bytes();
  }
  return true;
}

void finish_access(Decoder& d, Instruction& op, Space space, const Address& address) {
  op.flow = Flow::effect;
  op.space = space;
  op.offset = address.offset;
  take_cache_policy(d);
}

void decode_load(Decoder& d) {
  const Type type = d.take_type();
  const Space space = d.take_space();
  const bool skips_cache = d.has("cg") || d.has("cv");
  const MemoryOrder order = take_memory_modifiers(d);
  std::vector<Arg> results;
  for (const Operand& element : take_elements(d, type)) {
    results.push_back(d.destination(element, type));
  }
  const Operand& operand = d.next_operand();
  if (space == Space::param && read_parameter(d, operand, results, type)) return;
  const Address address(d, operand);
  const Handler run = for_shape(type, results.size(),
                                []<class T, int kCount> { return vectorized<load<T, kCount>>(); });
  Instruction& op = d.emit(run, results, {address.base});
  op.polls = order.strong || skips_cache;
  op.order = order;
  finish_access(d, op, space, address);
}

void decode_store(Decoder& d) {
  if (d.take("async")) return decode_store_to_peer(d);
  const Type type = d.take_type();
  const Space space = d.take_space();
  const bool skips_cache = d.has("cg");
  const MemoryOrder order = take_memory_modifiers(d);
  const Address address(d, d.next_operand());
  std::vector inputs{address.base};
  for (const Operand& element : take_elements(d, type)) inputs.push_back(d.source(element, type));
  const Handler run = for_shape(type, inputs.size() - 1,
                                []<class T, int kCount> { return vectorized<store<T, kCount>>(); });
  Instruction& op = d.emit(run, {}, inputs);
  op.order = order;
  op.stores_past_cache = skips_cache;
  finish_access(d, op, space, address);
}

// `variant` is 1 if the shared memory of the whole cluster counts.
void test_space(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    const uint64_t address = warp.regs.get(op.in[0], lane);
    const Region* region = warp.context->memory.region_at(address);
    const bool is_there = is_peer_address(address)
                              ? op.variant != 0
                              : (region ? region->space : Space::global) == op.space;
    warp.regs.set(op.out[0], lane, is_there);
  });
}

// Hints to the caches change no result.
void decode_hint(Decoder& d) {
  d.take_space();
  take_memory_modifiers(d);
  d.ignore({"L1", "L2", "tensormap"});
  d.next_operand();
}

}  // namespace

void add_memory_opcodes(OpcodeTable& table) {
  table["ld"] = table["ldu"] = decode_load;
  table["st"] = decode_store;
  table["prefetch"] = table["prefetchu"] = decode_hint;
  table["createpolicy"] = [](Decoder& d) {
    take_memory_modifiers(d);
    d.ignore({"fractional", "L2::evict_unchanged", "b64"});
    d.emit_resize(d.destination(kB64), d.constant(0, kB64), kB64);
    if (d.has_operand()) d.next_operand();
  };
  table["cvta"] = [](Decoder& d) {
    d.take("to");
    d.take_space();
    const Type type = d.take_type();
    const Arg to = d.destination(type);
    d.emit_resize(to, d.source(type), type);
  };
  table["isspacep"] = [](Decoder& d) {
    const bool counts_peers = d.has("shared::cluster");
    const Space space = d.take_space();
    const Arg to = d.destination(kPred);
    Instruction& op = d.emit(test_space, {to}, {d.source(kB64)});
    op.space = space;
    op.variant = counts_peers ? 1 : 0;
  };
}

}  // namespace kerncheck::ptx
