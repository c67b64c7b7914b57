// The instructions by which the blocks of a cluster reach each other, and wait for each other.

#include "ptx/exec/cluster.hpp"

#include "ptx/instructions/bulk_copy.hpp"

namespace kerncheck::ptx {
namespace {

void map_to_peer(const Instruction& op, Warp& warp, Mask mask) {
  Registers& regs = warp.regs;
  for (const Arg arg : {op.in[0], op.in[1]}) require_defined(op, warp, arg, mask, "an address");
  for_each_lane(mask, [&](int lane) {
    regs.set(op.out[0], lane,
             address_in_peer(warp, regs.get(op.in[0], lane), regs.get(op.in[1], lane)));
  });
  regs.define(op.out[0], mask);
}

void rank_of_address(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    const Block* owner = locate_shared(warp, warp.regs.get(op.in[0], lane)).block;
    warp.regs.set(op.out[0], lane, owner ? owner->rank : ~uint32_t{0});
  });
}

void arrive_at_cluster(const Instruction& op, Warp& warp, Mask mask) {
  if (const Mask again = mask & (warp.in_cluster_phase | warp.past_cluster_phase); again != 0)
    misuse(op, warp, first_lane(again),
           "a thread arrives at its cluster's barrier twice, with no wait between");
  if (!op.order.is_relaxed) warp.context->store_buffer.drain_block(*warp.block);
  warp.in_cluster_phase |= mask;
  warp.context->notify(&Observer::on_arrive, op, warp, mask, *warp.block->cluster[0],
                       kClusterBarrier);
}

// For `st.async`. Its inputs are two addresses, as a copy's are, and then the values.
void store_to_peer(const Instruction& op, Warp& warp, Mask mask) {
  constexpr size_t kFirstValue = 4;
  const int size = op.type.bytes(), count = op.inputs - static_cast<int>(kFirstValue);
  AccessRequest to = request_for(op, warp, mask, CopyInput::kTo, Space::shared, size * count);
  const AccessRequest barriers = request_for(op, warp, mask, CopyInput::kFrom, Space::shared, 0);
  Payload payload;
  for_each_lane(mask, [&](int lane) {
    for (int i = 0; i < count; ++i)
      put_bytes(payload, lane, i * size, size,
                read_register(warp.regs, op.in[kFirstValue + i], lane));
    to.actor = static_cast<uint32_t>(barriers.addresses[lane]);
    require_one_block(op, warp, lane, to.addresses[lane], to.actor);
    store_payload(op, warp, kLaneBits[lane], to, payload);
    schedule_signal(op, warp, lane, to.actor, to.bytes);
  });
}

}  // namespace

void decode_cluster_barrier(Decoder& decoder) {
  decoder.take("aligned");
  if (decoder.require_one({"arrive", "wait"}) == 1) {
    decoder.take("acquire");
    emit_effect(decoder, nullptr, BarrierOp::cluster, {}).flow = Flow::barrier;
    return;
  }
  const bool is_relaxed = decoder.take_one({"release", "relaxed"}) == 1;
  Instruction& op = emit_effect(decoder, arrive_at_cluster, 0, {});
  op.order = {.is_relaxed = is_relaxed, .cluster_only = true};
  op.is_fence = !is_relaxed;
}

void decode_store_to_peer(Decoder& decoder) {
  decoder.require_one({"mbarrier::complete_tx::bytes"});
  decoder.ignore({"weak", "cluster", "shared::cluster", "v2", "v4"});
  const Type type = decoder.take_type();
  std::vector<Arg> inputs;
  take_address(decoder, inputs);
  const std::vector<Operand> values = decoder.next_group();
  take_address(decoder, inputs);
  for (const Operand& value : values) inputs.push_back(decoder.source(value, type));
  if (values.size() * type.bytes() > Payload::kBytes) throw InputError("it stores over 16 bytes");
  Instruction& op = emit_effect(decoder, store_to_peer, 0, inputs);
  op.type = type;
  op.space = Space::shared;
}

void add_cluster_opcodes(OpcodeTable& table) {
  table["mapa"] = [](Decoder& d) {
    d.builder().kernel().reaches_peers = true;
    d.take("shared::cluster");
    const Type type = d.take_type();
    const Arg to = d.destination(type), address = d.source(type);
    d.emit(map_to_peer, {to}, {address, d.source(kB32)}).flow = Flow::effect;
  };
  table["getctarank"] = [](Decoder& d) {
    d.take("shared::cluster");
    const Type type = d.take_type();
    const Arg to = d.destination(kB32);
    d.emit(rank_of_address, {to}, {d.source(type)});
  };
}

}  // namespace kerncheck::ptx
