// Asynchronous copies. The bytes move when a copy begins. The race checker holds them to be in
// flight until they are waited for, which covers every moment at which they might have moved.

#include <algorithm>

#include "ptx/instructions/parcel.hpp"

namespace kerncheck::ptx {
namespace {

// A copy's inputs. An address takes two: its register, and its offset as a constant.
enum Input : uint8_t { kTo = 0, kFrom = 2, kSize = 4, kBarrier = 5 };

Reach aimed(const Instruction& op, const Warp& warp, Mask mask, Input input, Space space,
            int bytes) {
  Reach reach(warp, space, bytes);
  reach.aim(op, warp, mask, op.in[input], warp.regs.get(op.in[input + 1], 0));
  return reach;
}

// It stores `variant` bytes, and fills with zeros what it does not read.
void copy(const Instruction& op, Warp& warp, Mask mask) {
  const auto bytes = static_cast<int>(op.variant);
  require_defined(op, warp, op.in[kSize], mask, "a copy's size");
  const auto* sizes = warp.regs.lanes<uint32_t>(op.in[kSize]);
  const Mask reading = mask & lanes_where([&](int lane) { return sizes[lane] != 0; });
  Reach from = aimed(op, warp, reading, kFrom, Space::global, bytes);
  Reach to = aimed(op, warp, mask, kTo, Space::shared, bytes);
  from.actor = to.actor = actor_of(warp.index, Stream::copies);
  Parcel parcel;
  for (Mask open = reading; open != 0;) {
    const uint32_t size = sizes[first_lane(open)];
    if (size > op.variant) {
      misuse(
          op, warp, first_lane(open),
          fmt::format("a copy of {} bytes is told to read {}", bytes, static_cast<int32_t>(size)));
    }
    const Mask lanes = open & lanes_where([&](int lane) { return sizes[lane] == size; });
    from.bytes = static_cast<int>(size);
    load_parcel(op, warp, lanes, from, parcel);
    open &= ~lanes;
  }
  store_parcel(op, warp, mask, to, parcel);
}

void copy_pieces(const Instruction& op, Warp& warp, int issuer, Reach from, Reach to,
                 uint64_t bytes) {
  from.issuer = to.issuer = issuer;
  const uint64_t source = from.addresses[issuer];
  const uint64_t destination = to.addresses[issuer];
  Parcel parcel;
  for (uint64_t done = 0; done < bytes; done += kWarpSize * Parcel::kBytes) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      from.addresses[lane] = source + done + lane * Parcel::kBytes;
      to.addresses[lane] = destination + done + lane * Parcel::kBytes;
    }
    const auto pieces =
        static_cast<Mask>(low_bits(static_cast<int>((bytes - done) / Parcel::kBytes)));
    load_parcel(op, warp, pieces, from, parcel);
    store_parcel(op, warp, pieces, to, parcel);
  }
}

// Into shared memory it signals an mbarrier, and out of it it joins a group.
void bulk_copy(const Instruction& op, Warp& warp, Mask mask) {
  require_defined(op, warp, op.in[kSize], mask, "a copy's size");
  Reach from = aimed(op, warp, mask, kFrom, static_cast<Space>(op.variant), Parcel::kBytes);
  Reach to = aimed(op, warp, mask, kTo, op.space, Parcel::kBytes);
  from.actor = actor_of(warp.index, Stream::bulk_reads);
  to.actor = actor_of(warp.index, Stream::bulk_writes);
  for_each_lane(mask, [&](int lane) {
    const uint64_t bytes = warp.regs.get(op.in[kSize], lane);
    if (bytes % Parcel::kBytes != 0)
      misuse(op, warp, lane,
             fmt::format("a bulk copy of {} bytes, which is no multiple of 16", bytes));
    if (op.space != Space::shared) return copy_pieces(op, warp, lane, from, to, bytes);
    const Reach barrier = aimed(op, warp, mask, kBarrier, Space::shared, sizeof(uint64_t));
    from.actor = to.actor = static_cast<uint32_t>(barrier.addresses[lane]);
    copy_pieces(op, warp, lane, from, to, bytes);
    if (bytes == 0) return;
    promise_signal(op, warp, lane, barrier, {to.actor, ~Mask{0}, warp.machine->time},
                   static_cast<int64_t>(bytes));
  });
}

// The `variant` of a commit or a wait is the Stream that it is about.
std::vector<Commit>& commits_of(const Instruction& op, Warp& warp) {
  return static_cast<Stream>(op.variant) == Stream::copies ? warp.commits : warp.bulk_commits;
}

void commit(const Instruction& op, Warp& warp, Mask mask) {
  commits_of(op, warp).push_back({mask, warp.machine->time});
}

void wait(const Instruction& op, Warp& warp, Mask mask) {
  const auto stream = static_cast<Stream>(op.variant);
  std::vector<Commit>& commits = commits_of(op, warp);
  Lanes<uint64_t> newer{};
  Mask ended = 0;
  for (size_t i = commits.size(); i-- > 0;) {
    Mask lanes = 0;
    for_each_lane(commits[i].lanes & mask & ~ended, [&](int lane) {
      if (newer[lane]++ == warp.regs.get(op.in[0], lane)) lanes |= kLaneBits[lane];
    });
    ended |= lanes;
    const auto announce = [&](Stream which) {
      warp.machine->notify(&Observer::on_wait, warp,
                           Copies{actor_of(warp.index, which), lanes, commits[i].time});
    };
    if (lanes != 0) announce(stream);
    if (lanes != 0 && stream == Stream::bulk_writes) announce(Stream::bulk_reads);
    // A group whose source has been read may still be waited for in full.
    if (stream != Stream::bulk_reads) commits[i].lanes &= ~ended;
    if (stream == Stream::bulk_reads && ended == mask) break;
  }
  std::erase_if(commits, [](const Commit& group) { return group.lanes == 0; });
}

Instruction& emit_effect(Decoder& d, Handler run, auto variant, const std::vector<Arg>& inputs) {
  Instruction& op = d.emit(run, {}, inputs);
  op.flow = Flow::effect;
  op.variant = static_cast<uint32_t>(variant);
  return op;
}

void take_address(Decoder& d, std::vector<Arg>& inputs) {
  const Address address(d, d.next_operand());
  inputs.insert(inputs.end(), {address.base, d.constant(address.offset, kB64)});
}

void decode_copy(Decoder& d) {
  if (d.take_space() != Space::shared || d.take_space() != Space::global)
    throw Unsupported("it must copy from global to shared memory");
  take_memory_modifiers(d);
  std::vector<Arg> inputs;
  take_address(d, inputs);
  take_address(d, inputs);
  const uint64_t bytes = d.next_operand().integer;
  if (bytes != 4 && bytes != 8 && bytes != 16) throw InputError("it copies 4, 8 or 16 bytes");
  std::vector<Operand> rest;
  while (d.has_operand()) rest.push_back(d.next_operand());
  if (d.take("L2::cache_hint") && !rest.empty()) rest.pop_back();
  Arg size = d.constant(bytes, kB32);
  const auto given = rest.empty() ? std::nullopt : d.builder().find_register(rest[0].text);
  if (given && given->bits == 1) {
    const Arg whole = std::exchange(size, d.temporary(kB32));
    emit_select(d, size, d.constant(0, kB32), whole, d.source(rest[0], kPred));
  } else if (!rest.empty()) {
    size = d.source(rest[0], kB32);
  }
  inputs.push_back(size);
  emit_effect(d, copy, bytes, inputs);
}

void decode_bulk_copy(Decoder& d) {
  const Space to = d.take_space();
  const Space from = d.take_space();
  d.require_one({to == Space::shared ? "mbarrier::complete_tx::bytes" : "bulk_group"});
  std::vector<Arg> inputs;
  take_address(d, inputs);
  take_address(d, inputs);
  inputs.push_back(d.source(kB32));
  if (to == Space::shared) take_address(d, inputs);
  take_cache_policy(d);
  emit_effect(d, bulk_copy, from, inputs).space = to;
}

void decode_async(Decoder& d) {
  if (d.has("tensor")) throw Unsupported("tensor maps are not supported");
  if (d.has("multicast::cluster")) throw Unsupported("clusters are not supported");
  if (d.has("reduce")) throw Unsupported("copies that reduce are not supported");
  d.require_one({"async"});
  const bool is_bulk = d.take("bulk");
  const Stream stream = is_bulk ? Stream::bulk_writes : Stream::copies;
  if (d.take("commit_group")) {
    emit_effect(d, commit, stream, {});
  } else if (d.take("wait_group")) {
    emit_effect(d, wait, is_bulk && d.take("read") ? Stream::bulk_reads : stream, {d.source(kB32)});
  } else if (d.take("wait_all")) {
    emit_effect(d, commit, stream, {});
    emit_effect(d, wait, stream, {d.constant(0, kB32)});
  } else if (d.take("mbarrier")) {
    decode_copy_arrival(d);
  } else if (d.take("prefetch")) {
    d.ignore({"L2", "global", "L2::cache_hint"});
    while (d.has_operand()) d.next_operand();
  } else {
    (is_bulk ? decode_bulk_copy : decode_copy)(d);
  }
}

}  // namespace

void add_copy_opcodes(OpcodeTable& table) { table["cp"] = decode_async; }

}  // namespace kerncheck::ptx
