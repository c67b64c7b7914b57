// Bulk copies. One into shared memory signals an mbarrier, and one into global memory joins a
// group.

#include "ptx/instructions/bulk_copy.hpp"

#include "ptx/exec/cluster.hpp"

namespace kerncheck::ptx {
namespace {

// To nearest, with ties to even.
void round_to_tf32(std::array<uint8_t, Payload::kBytes>& bytes) {
  auto words = std::bit_cast<std::array<uint32_t, Payload::kBytes / 4>>(bytes);
  for (uint32_t& word : words) {
    if (std::isfinite(std::bit_cast<float>(word)))
      word = (word + 0xfff + (word >> 13 & 1)) & ~0x1fffU;
  }
  bytes = std::bit_cast<std::array<uint8_t, Payload::kBytes>>(words);
}

void copy_range(const Instruction& op, Warp& warp, Mask mask) {
  require_defined(op, warp, op.in[kSize], mask, "a copy's size");
  run_bulk_copies(op, warp, mask, [&](BulkCopy& copy) {
    const uint64_t bytes = warp.regs.get(op.in[kSize], copy.issuer);
    if (bytes % Payload::kBytes != 0)
      misuse(op, warp, copy.issuer,
             fmt::format("a bulk copy of {} bytes, which is no multiple of 16", bytes));
    for (uint64_t done = 0; done < bytes; done += Payload::kBytes)
      copy.add(copy.from + done, copy.to + done);
  });
}

// Takes `[map, {x, y}]`, and returns the input that stands for the coordinates.
Arg take_map_and_coordinates(Decoder& d, size_t rank, std::vector<Arg>& inputs) {
  Operand map = d.next_operand();
  if (map.items.size() != 2 || map.items[1].items.size() != rank)
    throw Unsupported("it needs a tensor map and {} coordinates", rank);
  Fragment coordinates;
  for (const Operand& one : map.items[1].items)
    coordinates.registers.push_back(d.source(one, kB32));
  map.items.pop_back();
  const Address address(d, map);
  inputs.insert(inputs.end(), {address.base, d.constant(address.offset, kB64)});
  std::vector<Fragment>& fragments = d.builder().kernel().fragments;
  fragments.push_back(std::move(coordinates));
  return d.constant(fragments.size() - 1, kB32);
}

}  // namespace

void take_address(Decoder& decoder, std::vector<Arg>& inputs) {
  const Address address(decoder, decoder.next_operand());
  inputs.insert(inputs.end(), {address.base, decoder.constant(address.offset, kB64)});
}

AccessRequest request_for(const Instruction& op, const Warp& warp, Mask mask, CopyInput input,
                          Space space, int bytes) {
  AccessRequest request(warp, space, bytes);
  request.take_addresses(op, warp, mask, op.in[input], warp.regs.get(op.in[input + 1], 0));
  return request;
}

void require_one_block(const Instruction& op, const Warp& warp, int lane, uint64_t destination,
                       uint64_t barrier) {
  const Block *receiver = locate_shared(warp, destination).block,
              *signalled = locate_shared(warp, barrier).block;
  if (receiver && signalled && receiver != signalled)
    misuse(op, warp, lane, "a copy goes to one block, and signals an mbarrier in another");
}

BulkCopy::BulkCopy(const Instruction& instruction, Warp& by, int lane, uint64_t source,
                   uint64_t destination, uint32_t barrier)
    : op(instruction),
      warp(by),
      issuer(lane),
      from(source),
      to(destination),
      element(op.type),
      loads_(warp, static_cast<Space>(op.variant), Payload::kBytes),
      stores_(warp, op.space, Payload::kBytes) {
  loads_.addresses = stores_.addresses = {};
  loads_.issuer = stores_.issuer = issuer;
  loads_.actor = barrier != 0 ? barrier : actor_of(warp.index, Agent::bulk_reads);
  stores_.actor = barrier != 0 ? barrier : actor_of(warp.index, Agent::bulk_writes);
}

void BulkCopy::add(uint64_t source, uint64_t destination, int bytes) {
  loads_.addresses[count_] = source;
  stores_.addresses[count_] = destination;
  sizes_[count_] = bytes;
  total_ += Payload::kBytes;
  if (++count_ == kWarpSize) move_pieces();
}

int64_t BulkCopy::finish() {
  if (count_ > 0) move_pieces();
  return total_;
}

// Calls `move(lanes)` for the pieces of each size but zero, with that size in `request`.
template <class Move>
void BulkCopy::for_each_size(AccessRequest& request, Move&& move) {
  for (Mask open = low_bits(count_); open != 0;) {
    request.bytes = sizes_[first_lane(open)];
    const Mask lanes = open & lanes_where([&](int lane) { return sizes_[lane] == request.bytes; });
    if (request.bytes > 0) move(lanes);
    open &= ~lanes;
  }
}

void BulkCopy::move_pieces() {
  Payload payload;
  for (size_t byte = 0; filler != 0 && byte < kWarpSize * Payload::kBytes; byte += 2)
    put_bytes(payload, byte / Payload::kBytes, byte % Payload::kBytes, 2, {filler});
  Instruction reading = op;
  reading.order = {};
  for_each_size(loads_, [&](Mask lanes) { load_payload(reading, warp, lanes, loads_, payload); });
  if (rounds_to_tf32) std::ranges::for_each(payload.data, round_to_tf32);
  const auto put = [&](Mask lanes) {
    op.order.strong ? reduce(lanes, payload) : store_payload(op, warp, lanes, stores_, payload);
  };
  op.space == Space::shared ? put(low_bits(count_)) : for_each_size(stores_, put);
  count_ = 0;
}

void BulkCopy::reduce(Mask lanes, const Payload& payload) {
  const auto which = static_cast<AtomicOp>(warp.regs.get(op.in[kReduction], 0));
  const int size = element.bytes();
  const auto move = [&](const Access& access, TrackedBytes& memory) {
    for_each_lane(access.lanes, [&](int lane) {
      for (int skip = 0; skip < access.bytes; skip += size) {
        const TrackedValue old = load_bytes(access, memory, lane, skip, size);
        const TrackedValue given = take_bytes(payload, lane, skip, size);
        store_bytes(access, memory, lane, skip, size,
                    {combine(which, element, op.type == kFloat, old.value, given.value),
                     (old.undefined | given.undefined) != 0 ? ~uint64_t{0} : 0,
                     (given.undefined != 0 ? given : old).origin.computed()});
      }
    });
  };
  stores_.payload = &payload;
  for_each_access(op, warp, lanes, Access::Kind::atomic, stores_, move);
  stores_.payload = nullptr;
}

void run_bulk_copies(const Instruction& op, Warp& warp, Mask mask,
                     const std::function<void(BulkCopy&)>& list) {
  const auto addresses = [&](CopyInput input, Space space) {
    return request_for(op, warp, mask, input, space, 0).addresses;
  };
  const Lanes<uint64_t> sources = addresses(kFrom, static_cast<Space>(op.variant)),
                        destinations = addresses(kTo, op.space),
                        barriers = addresses(kBarrier, Space::shared);
  require_defined(op, warp, op.in[kRanks], mask, "a copy's destinations");
  for_each_lane(mask, [&](int lane) {
    const auto copy_to = [&](uint64_t destination, uint64_t barrier) {
      BulkCopy copy(op, warp, lane, sources[lane], destination, static_cast<uint32_t>(barrier));
      list(copy);
      const int64_t bytes = copy.finish();
      if (op.space != Space::shared || bytes == 0) return;
      require_one_block(op, warp, lane, destination, barrier);
      schedule_signal(op, warp, lane, static_cast<uint32_t>(barrier), bytes);
    };
    if (op.in[kRanks].bits != 16) return copy_to(destinations[lane], barriers[lane]);
    const auto ranks = static_cast<uint16_t>(warp.regs.get(op.in[kRanks], lane));
    if (ranks >> warp.block->cluster.size() != 0) {
      misuse(op, warp, lane,
             fmt::format("a multicast's mask {:#x} names a block that its cluster of {} lacks",
                         ranks, warp.block->cluster.size()));
    }
    for_each_lane(ranks, [&](int rank) {
      copy_to(address_in_peer(warp, destinations[lane], rank),
              address_in_peer(warp, barriers[lane], rank));
    });
  });
}

void decode_bulk_copy(Decoder& decoder) {
  Decoder& d = decoder;
  const Space to = d.take_space(), from = d.take_space();
  d.require_one({to == Space::shared ? "mbarrier::complete_tx::bytes" : "bulk_group"});
  const size_t rank = d.take("tensor") ? 1 + d.require_one({"1d", "2d", "3d", "4d", "5d"}) : 0;
  if (d.has("im2col") || d.has("im2col_no_offs"))
    throw Unsupported("im2col copies are not supported");
  d.ignore({"tile", "noftz"});
  const bool reduces = d.take("reduce");
  const size_t reduction =
      reduces ? d.require_one({"add", "min", "max", "and", "or", "xor", "inc", "dec"}) : 0;
  const Type type = reduces && rank == 0 ? d.take_type() : kB32;
  std::vector<Arg> inputs;
  Arg size;
  for (const Space space : {to, from}) {
    if (rank > 0 && space == Space::global) {
      size = take_map_and_coordinates(d, rank, inputs);
    } else {
      take_address(d, inputs);
    }
  }
  inputs.push_back(rank > 0 ? size : d.source(kB32));
  if (to == Space::shared) take_address(d, inputs);
  inputs.resize(kRanks, d.constant(0, kB64));
  d.builder().kernel().reaches_peers |= d.has("multicast::cluster");
  // Only a multicast has a mask of 16 bits here.
  inputs.push_back(d.take("multicast::cluster") ? d.source(Type{.bits = 16}) : d.constant(0, kB32));
  inputs.push_back(d.constant(reduction, kB32));
  take_cache_policy(d);
  Instruction& op = emit_effect(d, rank > 0 ? copy_box : copy_range, from, inputs);
  op.space = to;
  op.type = type;
  op.order.strong = reduces;
  op.is_bulk_load = to == Space::shared;
  d.builder().kernel().has_bulk_loads |= to == Space::shared;
}

}  // namespace kerncheck::ptx
