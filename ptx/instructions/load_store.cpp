#include <cstring>

#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {
namespace {

// Whether the whole warp reaches for neighbouring elements, in order.
template <class T>
bool is_coalesced(const Access& access) {
  uint32_t strays = ~access.inside;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane)
    strays |= access.offsets[lane] - access.offsets[0] - lane * uint32_t{sizeof(T)};
  return strays == 0;
}

template <class T>
Lanes<Word<T>> gather(const uint8_t* from, const Lanes<uint32_t>& offsets, bool coalesced) {
  Lanes<Word<T>> words;
  if (coalesced) {
    Lanes<T> values;
    std::memcpy(values.data(), from + offsets[0], sizeof values);
    for (int lane = 0; lane < kWarpSize; ++lane) words[lane] = values[lane];
    return words;
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    T value;
    std::memcpy(&value, from + offsets[lane], sizeof(T));
    words[lane] = value;
  }
  return words;
}

template <class T>
void load(const Instruction& op, Warp& warp, Mask mask) {
  constexpr int kSize = sizeof(T);
  const auto move = [&](const Access& access, const Arena& arena) {
    const bool coalesced = is_coalesced<T>(access);
    for (int i = 0; i < op.outputs; ++i) {
      const int skip = i * kSize;
      Mask plain = access.inside & ~access.tainted();
      if (!arena.undefined.empty()) {
        const auto undefined = gather<T>(&arena.undefined[skip], access.offsets, coalesced);
        plain &= lanes_where([&](int lane) { return undefined[lane] == 0; });
      }
      warp.regs.write(op.out[i], gather<T>(&arena.data[skip], access.offsets, coalesced),
                      access.lanes);
      warp.regs.define(op.out[i], plain);
      for_each_lane(access.lanes & ~plain, [&](int lane) {
        const Loaded loaded = load_bytes(access, arena, lane, skip, kSize);
        warp.regs.set(op.out[i], lane, loaded.value);
        warp.regs.set_undefined_bits(op.out[i], lane, loaded.undefined, loaded.origin);
      });
    }
  };
  for_each_access(op, warp, mask, Access::Kind::load, kSize * op.outputs, move);
}

template <class T>
void store(const Instruction& op, Warp& warp, Mask mask) {
  constexpr int kSize = sizeof(T);
  const Registers& regs = warp.regs;
  const auto move = [&](const Access& access, Arena& arena) {
    if (LateStores& late = warp.machine->late_stores; late.takes(access)) {
      return for_each_lane(access.lanes, [&](int lane) {
        late.hold(access, lane, [value = regs.get(op.in[1], lane)](uint64_t) { return value; });
      });
    }
    for (int i = 1; i < op.inputs; ++i) {
      const int skip = (i - 1) * kSize;
      const Mask plain = access.inside & ~regs.undefined(op.in[i]) & ~access.tainted();
      const auto* values = regs.lanes<Word<T>>(op.in[i]);
      uint8_t* data = &arena.data[skip];
      uint8_t* undefined = arena.undefined.empty() ? nullptr : &arena.undefined[skip];
      if (plain == ~Mask{0} && is_coalesced<T>(access)) {
        Lanes<T> narrowed;
        for (int lane = 0; lane < kWarpSize; ++lane) narrowed[lane] = static_cast<T>(values[lane]);
        std::memcpy(data + access.offsets[0], narrowed.data(), sizeof narrowed);
        if (undefined) std::memset(undefined + access.offsets[0], 0, sizeof narrowed);
        continue;
      }
      const auto put = [&](int lane) {
        std::memcpy(data + access.offsets[lane], &values[lane], kSize);
        if (undefined) std::memset(undefined + access.offsets[lane], 0, kSize);
      };
      for_each_lane(plain, put);
      if (plain != 0 && warp.machine->schedule.first_lane_wins()) put(first_lane(plain));
      for_each_lane(access.lanes & ~plain, [&](int lane) {
        store_bytes(
            access, arena, lane, skip, kSize,
            {values[lane], regs.undefined_bits(op.in[i], lane), regs.origin(op.in[i], lane)});
      });
    }
  };
  for_each_access(op, warp, mask, Access::Kind::store, kSize * (op.inputs - 1), move);
}

template <class Pick>
Handler for_size(Type type, Pick&& pick) {
  if (type == kPred) throw InputError("a predicate has no place in memory");
  if (type.bits == 8) return pick(uint8_t{});
  return type.bits == 16 ? pick(uint16_t{}) : for_word(type, pick);
}

std::vector<Operand> take_elements(Decoder& d, Type type) {
  const auto width = d.take_one({"v2", "v4", "v8"});
  std::vector<Operand> elements = d.next_group();
  if (elements.size() != (width ? size_t{2} << *width : 1)) {
    throw InputError("the operand does not match the vector size");
  }
  if (elements.size() * type.bytes() > Arena::kSlack) throw Unsupported("it moves over 32 bytes");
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
  offset += symbol->arena_offset;
  for (const Arg result : results) {
    const Arg value = d.builder().new_constant(type.bits);
    d.builder().program().parameter_reads.push_back({value, offset, type.bytes()});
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
  const Ordering order = take_memory_modifiers(d);
  std::vector<Arg> results;
  for (const Operand& element : take_elements(d, type)) {
    results.push_back(d.destination(element, type));
  }
  const Operand& operand = d.next_operand();
  if (space == Space::param && read_parameter(d, operand, results, type)) return;
  const Address address(d, operand);
  const Handler run = for_size(type, []<class T>(T) { return vectorized<load<T>>(); });
  Instruction& op = d.emit(run, results, {address.base});
  op.polls = order.strong || skips_cache;
  op.order = order;
  finish_access(d, op, space, address);
}

void decode_store(Decoder& d) {
  const Type type = d.take_type();
  const Space space = d.take_space();
  const Ordering order = take_memory_modifiers(d);
  const Address address(d, d.next_operand());
  std::vector inputs{address.base};
  for (const Operand& element : take_elements(d, type)) inputs.push_back(d.source(element, type));
  const Handler run = for_size(type, []<class T>(T) { return vectorized<store<T>>(); });
  Instruction& op = d.emit(run, {}, inputs);
  op.order = order;
  finish_access(d, op, space, address);
}

void test_space(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    const Region* region = warp.machine->memory.region_at(warp.regs.get(op.in[0], lane));
    warp.regs.set(op.out[0], lane, (region ? region->space : Space::global) == op.space);
  });
}

// Hints to the caches change no result.
void decode_hint(Decoder& d) {
  d.take_space();
  take_memory_modifiers(d);
  d.ignore({"L1", "L2"});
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
    const Space space = d.take_space();
    const Arg to = d.destination(kPred);
    d.emit(test_space, {to}, {d.source(kB64)}).space = space;
  };
}

}  // namespace kerncheck::ptx
