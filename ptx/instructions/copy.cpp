// Asynchronous copies. The bytes move when a copy begins. The race checker holds them to be in
// flight until they are waited for, which covers every moment at which they might have moved.

#include <algorithm>

#include "ptx/instructions/bulk_copy.hpp"

namespace kerncheck::ptx {
namespace {

[[noreturn, gnu::noinline]] void refuse_size(const Instruction& op, const Warp& warp, int lane,
                                             int32_t size) {
  misuse(op, warp, lane, fmt::format("a copy of {} bytes is told to read {}", op.variant, size));
}

// For `cp.async`, which stores `variant` bytes, and fills with zeros what it does not read.
void copy(const Instruction& op, Warp& warp, Mask mask) {
  const auto bytes = static_cast<int>(op.variant);
  require_defined(op, warp, op.in[kSize], mask, "a copy's size");
  const auto* sizes = warp.regs.lanes<uint32_t>(op.in[kSize]);
  const Mask reading = mask & lanes_where([&](int lane) { return sizes[lane] != 0; });
  AccessRequest from = request_for(op, warp, reading, kFrom, Space::global, bytes);
  AccessRequest to = request_for(op, warp, mask, kTo, Space::shared, bytes);
  from.actor = to.actor = actor_of(warp.index, Agent::copies);
  Payload payload;
  for (Mask open = reading; open != 0;) {
    const uint32_t size = sizes[first_lane(open)];
    if (size > op.variant) {
      refuse_size(op, warp, first_lane(open), static_cast<int32_t>(size));
    }
    const Mask lanes = open & lanes_where([&](int lane) { return sizes[lane] == size; });
    from.bytes = static_cast<int>(size);
    load_payload(op, warp, lanes, from, payload);
    open &= ~lanes;
  }
  store_payload(op, warp, mask, to, payload);
}

// The `variant` of a commit or a wait is the Agent that it is about.
std::vector<CopyGroup>& commits_of(const Instruction& op, Warp& warp) {
  if (static_cast<Agent>(op.variant) == Agent::products) return warp.product_commits;
  return static_cast<Agent>(op.variant) == Agent::copies ? warp.commits : warp.bulk_commits;
}

void commit(const Instruction& op, Warp& warp, Mask mask) {
  const bool is_of_products = static_cast<Agent>(op.variant) == Agent::products;
  commits_of(op, warp).push_back({mask, is_of_products ? warp.product_time : warp.context->time});
  if (is_of_products) warp.has_open_products = false;
}

void wait(const Instruction& op, Warp& warp, Mask mask) {
  const auto agent = static_cast<Agent>(op.variant);
  std::vector<CopyGroup>& commits = commits_of(op, warp);
  const auto* allowed = warp.regs.lanes<uint32_t>(op.in[0]);
  Lanes<uint32_t> newer{};
  Mask ended = 0;
  for (size_t i = commits.size(); i-- > 0;) {
    const Mask open = commits[i].lanes & mask & ~ended;
    const Mask lanes = open & lanes_where([&](int lane) { return newer[lane] == allowed[lane]; });
    for (int lane = 0; lane < kWarpSize; ++lane)
      newer[lane] += (open & kLaneBits[lane]) != 0 ? 1 : 0;
    ended |= lanes;
    const auto announce = [&](Agent which) {
      warp.context->notify(&Observer::on_wait, warp,
                           CompletedCopies{actor_of(warp.index, which), lanes, commits[i].time});
    };
    if (lanes != 0) announce(agent);
    if (lanes != 0 && agent == Agent::bulk_writes) announce(Agent::bulk_reads);
    // A group whose source has been read may still be waited for in full.
    if (agent != Agent::bulk_reads) commits[i].lanes &= ~ended;
    if (agent == Agent::bulk_reads && ended == mask) break;
  }
  std::erase_if(commits, [](const CopyGroup& group) { return group.lanes == 0; });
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
  emit_effect(d, vectorized<copy>(), bytes, inputs);
}

void decode_async(Decoder& d) {
  d.require_one({"async"});
  const bool is_bulk = d.take("bulk");
  const Agent agent = is_bulk ? Agent::bulk_writes : Agent::copies;
  if (d.take("commit_group")) {
    emit_commit(d, agent);
  } else if (d.take("wait_group")) {
    emit_wait(d, is_bulk && d.take("read") ? Agent::bulk_reads : agent, d.source(kB32));
  } else if (d.take("wait_all")) {
    emit_commit(d, agent);
    emit_wait(d, agent, d.constant(0, kB32));
  } else if (d.take("mbarrier")) {
    decode_copy_arrival(d);
  } else if (d.take("prefetch")) {
    d.ignore({"L2", "global", "L2::cache_hint", "tensor", "tile", "1d", "2d", "3d", "4d", "5d"});
    while (d.has_operand()) d.next_operand();
  } else {
    (is_bulk ? decode_bulk_copy : decode_copy)(d);
  }
}

}  // namespace

void emit_commit(Decoder& decoder, Agent agent) { emit_effect(decoder, commit, agent, {}); }

void emit_wait(Decoder& decoder, Agent agent, Arg groups_left) {
  emit_effect(decoder, wait, agent, {groups_left});
}

void add_copy_opcodes(OpcodeTable& table) { table["cp"] = decode_async; }

}  // namespace kerncheck::ptx
