#include "ptx/checkers/causality.hpp"

#include <algorithm>

namespace kerncheck::ptx {
namespace {

using Entry = Clock::Entry;

constexpr uint8_t kOrdered = kDone | kSeen;
constexpr Mask kAllLanes = ~Mask{0};

uint32_t number_of(const Block& block) { return static_cast<uint32_t>(block.number); }

Clock ended(const Block& block, const Copies& copies) {
  return Clock({{{copies.time, number_of(block), copies.actor, copies.lanes}, kOrdered}});
}

Clock fenced(const Clock& clock, uint8_t senses) {
  return clock.mapped([&](const Entry& entry) {
    return entry.senses | ((entry.senses & kSeen) != 0 ? senses : 0);
  });
}

uint8_t fence_senses(bool block_only) { return kFencedInBlock | (block_only ? 0 : kFenced); }

}  // namespace

Entry Causality::own(const Warp& warp, Mask lanes, uint8_t senses) const {
  return {{machine_->time, number_of(*warp.block), actor_of(warp.index), lanes}, senses};
}

Clock Causality::pooled(const Warp& warp, Mask lanes, uint8_t own_senses) const {
  const Outlook& any = groups(warp)[0].outlook;
  Clock result({own(warp, lanes, own_senses),
                {{any.block_synced, any.block, kAllWarps, kAllLanes}, kOrdered},
                {{any.warp_synced, any.block, any.warp, kAllLanes}, kOrdered},
                {{any.warp_met, any.block, any.warp, kAllLanes}, kDone}});
  for (const Group& group : groups(warp)) {
    if ((group.lanes & lanes) != 0) result = result.joined(group.outlook.clock);
  }
  return result;
}

template <class Change>
void Causality::change(const Warp& warp, Mask lanes, Change&& to_clock) {
  std::vector<Group>& all = groups_of(warp);
  for (size_t i = 0, count = all.size(); i < count; ++i) {
    const Mask chosen = all[i].lanes & lanes;
    if (chosen == 0) continue;
    if (chosen != all[i].lanes) all.push_back({all[i].lanes & ~chosen, all[i].outlook});
    all[i].lanes = chosen;
    all[i].outlook.clock = to_clock(all[i].outlook.clock, chosen);
  }
}

void Causality::learn(const Warp& warp, Mask lanes, const Clock& news) {
  if (!news.empty()) change(warp, lanes, [&](const Clock& old, Mask) { return old.joined(news); });
}

void Causality::on_launch(const Machine& machine) {
  machine_ = &machine;
  flags_.clear();
}

void Causality::on_block_start(const Block& block) {
  if (block.slot >= blocks_.size()) blocks_.resize(block.slot + 1);
  BlockState& state = blocks_[block.slot];
  state.barriers.clear();
  state.flags.clear();
  state.warps.resize(block.warps.size());
  for (const Warp& warp : block.warps)
    state.warps[warp.index].assign(1, {kAllLanes, {number_of(block), actor_of(warp.index)}});
}

void Causality::on_collective(const Instruction& op, const Warp& warp, Mask lanes) {
  const auto* members = warp.regs.lanes<Mask>(op.in[op.inputs - 1]);
  std::vector<Group>& all = groups_of(warp);
  while (lanes != 0) {
    const Mask team = lanes & (members[first_lane(lanes)] | kLaneBits[first_lane(lanes)]);
    lanes &= ~team;
    if (team != warp.live) {
      learn(warp, team,
            op.order.releases ? pooled(warp, team, kOrdered) : Clock({own(warp, team, kDone)}));
      continue;
    }
    for (Group& group : all) group.outlook.warp_met = machine_->time;
    if (!op.order.releases) continue;
    for (const Group& group : all)
      all[0].outlook.clock = all[0].outlook.clock.joined(group.outlook.clock);
    all.resize(1);
    all[0].lanes = kAllLanes;
    all[0].outlook.warp_synced = machine_->time;
  }
}

void Causality::keep_in_step(const Warp& warp) {
  for (Group& group : groups_of(warp))
    group.outlook.warp_met = group.outlook.warp_synced = machine_->time;
}

void Causality::on_barrier(const Block& block, std::span<const Arrival> arrivals,
                           bool whole_block) {
  BlockState& state = blocks_[block.slot];
  Mask warps = 0;
  for (const Arrival& arrival : arrivals) warps |= kLaneBits[arrival.warp->index];
  if (!whole_block && warps != low_bits(static_cast<int>(block.warps.size()))) {
    const Arrival& first = arrivals[0];
    const size_t number =
        first.warp->regs.get(first.instruction->in[0], first_lane(first.lanes)) % Block::kBarriers;
    Clock& early = state.barriers[number].open;
    Clock pool = block.arrived[number] == 0 ? std::exchange(early, {}) : early;
    for_each_lane(warps, [&](int warp) {
      pool = pool.joined(pooled(block.warps[warp], kAllLanes, kOrdered));
    });
    for_each_lane(warps, [&](int warp) {
      state.warps[warp].resize(1);
      state.warps[warp][0].lanes = kAllLanes;
      state.warps[warp][0].outlook.clock = pool;
    });
    return;
  }
  Clock pool;
  for (const std::vector<Group>& all : state.warps) {
    for (const Group& group : all) pool = pool.joined(group.outlook.clock);
  }
  pool = pool.mapped([&](const Entry& entry) {
    const bool is_implied = entry.past.block == number_of(block) && is_threads(entry.past.actor) &&
                            (entry.senses & ~kOrdered) == 0;
    return is_implied ? 0 : entry.senses;
  });
  for (std::vector<Group>& all : state.warps) {
    all.resize(1);
    all[0].lanes = kAllLanes;
    all[0].outlook.block_synced = machine_->time;
    all[0].outlook.clock = pool;
  }
}

// Lanes that fence together learn that each other's accesses are fenced, but not that they see
// them.
void Causality::on_fence(const Warp& warp, Mask lanes, Fence fence) {
  const uint8_t senses =
      fence == Fence::async_proxy ? uint8_t{kProxied} : fence_senses(fence == Fence::block);
  change(warp, lanes,
         [&](const Clock&, Mask group) { return fenced(pooled(warp, group, senses), senses); });
}

void Causality::on_wait(const Warp& warp, const Copies& copies) {
  learn(warp, copies.lanes, ended(*warp.block, copies));
}

void Causality::on_arrive(const Warp& warp, Mask lanes, uint32_t barrier) {
  Clock& open = blocks_[warp.block->slot].barriers[barrier].open;
  open = open.joined(pooled(warp, lanes, kOrdered));
}

void Causality::on_signal(const Block& block, const Copies& copies, uint32_t barrier) {
  Clock& open = blocks_[block.slot].barriers[barrier].open;
  open = open.joined(ended(block, copies));
}

void Causality::on_phase_end(const Block& block, uint32_t barrier) {
  Barrier& state = blocks_[block.slot].barriers[barrier];
  state.ended = state.open;
}

void Causality::on_phase_seen(const Warp& warp, Mask lanes, uint32_t barrier) {
  learn(warp, lanes, blocks_[warp.block->slot].barriers[barrier].ended);
}

std::unordered_map<uint64_t, Clock>& Causality::flags_for(const Access& access) {
  return access.region->space == Space::shared ? blocks_[access.warp.block->slot].flags : flags_;
}

void Causality::release(const Access& access) {
  const Ordering& order = access.instruction.order;
  auto& flags = flags_for(access);
  for (const Group& group : groups(access.warp)) {
    const Mask lanes = group.lanes & access.lanes;
    if (lanes == 0) continue;
    const Clock known = order.releases
                            ? fenced(pooled(access.warp, lanes, kOrdered), fence_senses(false))
                            : group.outlook.clock;
    const Clock passed = known.mapped([&](const Entry& entry) {
      return (entry.senses & kFencedInBlock) == 0
                 ? 0
                 : (entry.senses | kOrdered) & ~(order.block_only ? kFenced : 0);
    });
    if (passed.empty() && (order.is_atomic || flags.empty())) continue;
    for_each_lane(lanes, [&](int lane) {
      Clock& flag = flags[access.addresses[lane]];
      flag = order.is_atomic ? flag.joined(passed) : passed;
    });
  }
}

void Causality::acquire(const Access& access) {
  const auto& flags = flags_for(access);
  const bool is_shared = access.region->space == Space::shared;
  for (Mask open = flags.empty() ? 0 : access.lanes; open != 0;) {
    const uint64_t address = access.addresses[first_lane(open)];
    const Mask lanes =
        open & lanes_where([&](int lane) { return access.addresses[lane] == address; });
    open &= ~lanes;
    const auto flag = flags.find(address);
    if (flag == flags.end()) continue;
    learn(access.warp, lanes, flag->second.mapped([&](const Entry& entry) {
      const bool is_near = is_shared || entry.past.block == number_of(*access.warp.block);
      return is_near || (entry.senses & kFenced) != 0 ? entry.senses : 0;
    }));
  }
}

}  // namespace kerncheck::ptx
