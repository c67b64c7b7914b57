// How each barrier, fence, flag and wait changes the clocks of the threads that take part.

#include "ptx/checkers/race/happens_before.hpp"

#include <algorithm>

namespace kerncheck::ptx {
namespace {

using Entry = VectorClock::Entry;

constexpr Guarantees kRun = kDone | kLanded;
constexpr Guarantees kOrdered = kRun | kSeen;
constexpr Mask kAllLanes = ~Mask{0};
// Stands for all that the launch ahead of this one has done.
constexpr Epoch kLaunchAhead{1, ~uint32_t{0}, 0, kAllLanes};

uint32_t number_of(const Block& block) { return static_cast<uint32_t>(block.number); }

Mask warps_of(std::span<const BarrierArrival> arrivals) {
  Mask warps = 0;
  for (const BarrierArrival& arrival : arrivals) warps |= kLaneBits[arrival.warp->index];
  return warps;
}

VectorClock ended(const Block& block, const CompletedCopies& copies) {
  return VectorClock({{{copies.time, number_of(block), copies.actor, copies.lanes}, kOrdered}});
}

VectorClock fenced(const VectorClock& vector_clock, Guarantees guarantees) {
  return vector_clock.mapped([&](const Entry& entry) {
    return entry.guarantees | ((entry.guarantees & kSeen) != 0 ? guarantees : 0);
  });
}

// Makes a warp one group again, with this vector clock.
void unite(std::vector<HappensBefore::ClockGroup>& groups, const VectorClock& vector_clock) {
  for (size_t i = 1; i < groups.size(); ++i)
    groups[0].unacquired = groups[0].unacquired.joined(groups[i].unacquired);
  groups.resize(1);
  groups[0].lanes = kAllLanes;
  groups[0].clock.vector_clock = vector_clock;
}

// What a fence gives to the accesses before it.
Guarantees guarantees_of(Fence fence) {
  switch (fence) {
    case Fence::block:
      return kFencedInBlock;
    case Fence::cluster:
      return kFencedInBlock | kFencedInCluster;
    case Fence::gpu:
      return kFencedInBlock | kFencedInCluster | kFenced;
    case Fence::shared_proxy:
      return kProxiedShared | kLanded;
    case Fence::global_proxy:
      return kProxiedGlobal;
    case Fence::mbarrier_init:
      return kInitFenced;
    case Fence::map_release:
      return kMapReleased;
    default:
      return 0;
  }
}

// What a relaxed arrival passes on: that earlier accesses have run, and whatever a fence has
// released. So does an arrival at a peer's barrier whose scope is only the block. Pipelines free
// their slots with those, and so rely on their passing on the copies that have ended too.
VectorClock relaxed(const VectorClock& vector_clock, bool reaches_peer) {
  return vector_clock.mapped([&](const Entry& entry) {
    if ((entry.guarantees & (reaches_peer ? kFencedInCluster | kProxiedShared : kFencedInBlock)) !=
        0)
      return entry.guarantees | kOrdered;
    const bool is_ended_copy = reaches_peer && !is_threads(entry.epoch.actor);
    return entry.guarantees & (is_ended_copy ? kOrdered : kRun | kInitFenced);
  });
}

}  // namespace

Entry HappensBefore::own(const Warp& warp, Mask lanes, Guarantees guarantees) const {
  return {{context_->time, number_of(*warp.block), actor_of(warp.index), lanes}, guarantees};
}

VectorClock HappensBefore::joined_clock(const Warp& warp, Mask lanes,
                                        Guarantees own_guarantees) const {
  const ThreadClock& any = groups(warp)[0].clock;
  VectorClock result({own(warp, lanes, own_guarantees),
                      {{any.block_synced, any.block, kAllWarps, kAllLanes}, kOrdered},
                      {{any.warp_synced, any.block, any.warp, kAllLanes}, kOrdered},
                      {{any.warp_converged, any.block, any.warp, kAllLanes}, kRun}});
  for (const ClockGroup& group : groups(warp)) {
    if ((group.lanes & lanes) != 0) result = result.joined(group.clock.vector_clock);
  }
  return result;
}

template <class Change>
void HappensBefore::change(const Warp& warp, Mask lanes, Change&& to_clock) {
  std::vector<ClockGroup>& all = groups_of(warp);
  for (size_t i = 0, count = all.size(); i < count; ++i) {
    const Mask chosen = all[i].lanes & lanes;
    if (chosen == 0) continue;
    if (chosen != all[i].lanes)
      all.push_back({all[i].lanes & ~chosen, all[i].clock, all[i].unacquired});
    all[i].lanes = chosen;
    all[i].clock.vector_clock = to_clock(all[i].clock.vector_clock, chosen);
  }
}

void HappensBefore::merge_into(const Warp& warp, Mask lanes, const VectorClock& other_clock) {
  if (!other_clock.empty())
    change(warp, lanes, [&](const VectorClock& old, Mask) { return old.joined(other_clock); });
}

// One lane may poll a flag for its warp, and tell the others by a shuffle.
void HappensBefore::share_acquired(const Warp& warp) {
  VectorClock acquired;
  for (const ClockGroup& group : groups(warp)) {
    acquired = acquired.joined(group.clock.vector_clock.mapped([&](const Entry& entry) {
      const bool is_own =
          entry.epoch.block == group.clock.block && entry.epoch.actor == group.clock.warp;
      return is_threads(entry.epoch.actor) && !is_own ? entry.guarantees : 0;
    }));
  }
  merge_into(warp, kAllLanes, acquired);
}

void HappensBefore::on_launch(const LaunchContext& context) {
  context_ = &context;
  flags_.clear();
}

void HappensBefore::on_block_start(const Block& block) {
  if (block.slot >= blocks_.size()) blocks_.resize(block.slot + 1);
  BlockState& state = blocks_[block.slot];
  state.barriers.clear();
  state.flags.clear();
  loads_.start(block);
  state.warps.resize(block.warps.size());
  for (const Warp& warp : block.warps)
    state.warps[warp.index].assign(1, {kAllLanes, {number_of(block), actor_of(warp.index)}});
}

void HappensBefore::on_collective(const Instruction& op, const Warp& warp, Mask lanes) {
  const auto* members = warp.regs.lanes<Mask>(op.in[op.inputs - 1]);
  std::vector<ClockGroup>& all = groups_of(warp);
  while (lanes != 0) {
    const Mask team = lanes & (members[first_lane(lanes)] | kLaneBits[first_lane(lanes)]);
    lanes &= ~team;
    if (team != warp.live) {
      merge_into(warp, team,
                 op.order.releases ? joined_clock(warp, team, kOrdered)
                                   : VectorClock({own(warp, team, kRun)}));
      continue;
    }
    for (ClockGroup& group : all) group.clock.warp_converged = context_->time;
    if (!op.order.releases && all.size() > 1) share_acquired(warp);
    if (!op.order.releases) continue;
    VectorClock pool;
    for (const ClockGroup& group : all) pool = pool.joined(group.clock.vector_clock);
    unite(all, pool);
    all[0].clock.warp_synced = context_->time;
  }
}

void HappensBefore::keep_in_step(const Warp& warp) {
  for (ClockGroup& group : groups_of(warp))
    group.clock.warp_converged = group.clock.warp_synced = context_->time;
}

bool HappensBefore::orders_whole_block(const Block& block, std::span<const BarrierArrival> arrivals,
                                       bool whole_block) {
  return whole_block || warps_of(arrivals) == low_bits(static_cast<int>(block.warps.size()));
}

void HappensBefore::on_barrier(const Block& block, std::span<const BarrierArrival> arrivals,
                               bool whole_block) {
  BlockState& state = blocks_[block.slot];
  if (!orders_whole_block(block, arrivals, whole_block)) {
    const Mask warps = warps_of(arrivals);
    const BarrierArrival& first = arrivals[0];
    const size_t number =
        first.warp->regs.get(first.instruction->in[0], first_lane(first.lanes)) % Block::kBarriers;
    VectorClock& early = state.barriers[number].open;
    VectorClock pool = block.arrived[number] == 0 ? std::exchange(early, {}) : early;
    for_each_lane(warps, [&](int warp) {
      pool = pool.joined(joined_clock(block.warps[warp], kAllLanes, kOrdered));
    });
    for_each_lane(warps, [&](int warp) { unite(state.warps[warp], pool); });
    return;
  }
  VectorClock pool;
  for (const std::vector<ClockGroup>& all : state.warps) {
    for (const ClockGroup& group : all) pool = pool.joined(group.clock.vector_clock);
  }
  pool = pool.mapped([&](const Entry& entry) {
    const bool is_implied = entry.epoch.block == number_of(block) &&
                            is_threads(entry.epoch.actor) && (entry.guarantees & ~kOrdered) == 0;
    return is_implied ? 0 : entry.guarantees;
  });
  for (std::vector<ClockGroup>& all : state.warps) {
    unite(all, pool);
    all[0].clock.block_synced = context_->time;
  }
}

// Lanes that fence together learn that each other's accesses are fenced. That does not make those
// accesses visible to them.
void HappensBefore::on_fence(const Warp& warp, Mask lanes, Fence fence) {
  if (fence == Fence::acquire) {
    for (size_t i = 0, count = groups(warp).size(); i < count; ++i) {
      const ClockGroup group = groups(warp)[i];
      merge_into(warp, group.lanes & lanes, group.unacquired);
    }
    return;
  }
  if (fence == Fence::grid) return merge_into(warp, lanes, VectorClock({{kLaunchAhead, kOrdered}}));
  const Guarantees guarantees = guarantees_of(fence);
  if (guarantees == 0) return;
  change(warp, lanes, [&](const VectorClock&, Mask group) {
    return fenced(joined_clock(warp, group, guarantees), guarantees);
  });
}

void HappensBefore::on_map_acquired(const Warp& warp, Mask lanes, uint64_t address) {
  const VectorClock acquired(
      {{acquisition_of(address, number_of(*warp.block), context_->time), kDone}});
  change(warp, lanes, [&](const VectorClock& old, Mask) {
    return acquired.joined(old.mapped([](const Entry& entry) {
      return entry.guarantees | ((entry.guarantees & kMapReleased) != 0 ? kMapAcquired : 0);
    }));
  });
}

void HappensBefore::on_wait(const Warp& warp, const CompletedCopies& copies) {
  VectorClock known = ended(*warp.block, copies);
  if (is_products(copies.actor)) {
    // A product starts once all four warps have come to it, and so what they did before has run.
    std::vector<Entry> before;
    for (int i = 0; i < kWarpsPerGroup; ++i) {
      const uint32_t actor = actor_of(warp.index / kWarpsPerGroup * kWarpsPerGroup + i);
      before.push_back({{copies.time, number_of(*warp.block), actor, kAllLanes}, kRun});
    }
    known = known.joined(VectorClock(std::move(before)));
  }
  merge_into(warp, copies.lanes, known);
}

bool HappensBefore::follows_launch_ahead(const Access& access) const {
  const Mask lanes = access.issuer < 0 ? access.lanes : kLaneBits[access.issuer];
  return std::ranges::all_of(groups(access.warp), [&](const ClockGroup& group) {
    return (group.lanes & lanes) == 0 || group.clock.vector_clock.known(kLaunchAhead, kDone) != 0;
  });
}

void HappensBefore::on_arrive(const Instruction& op, const Warp& warp, Mask lanes,
                              const Block& owner, uint32_t barrier) {
  VectorClock passed = joined_clock(warp, lanes, kOrdered);
  const bool reaches_peer =
      &owner != warp.block || (barrier == kClusterBarrier && context_->has_clusters());
  if (op.order.is_relaxed || (reaches_peer && !op.order.cluster_only))
    passed = relaxed(passed, reaches_peer);
  if (const std::optional<uint32_t> since = loads_.earliest_in_flight(warp, op)) {
    Epoch landed{*since - 1, number_of(*warp.block), actor_of(warp.index), kAllLanes};
    landed.lanes = passed.known(landed, kLanded);
    passed = VectorClock({{landed, kLanded}}).joined(passed.mapped([&](const Entry& entry) {
      const bool is_own = entry.epoch.block == landed.block && entry.epoch.actor == landed.actor;
      return entry.guarantees & ~(is_own && entry.epoch.time > landed.time ? kLanded : 0);
    }));
  }
  VectorClock& open = blocks_[owner.slot].barriers[barrier].open;
  open = open.joined(passed);
}

void HappensBefore::on_signal(const Block& issuer, const CompletedCopies& copies,
                              const Block& owner, uint32_t barrier) {
  VectorClock& open = blocks_[owner.slot].barriers[barrier].open;
  open = open.joined(ended(issuer, copies));
}

void HappensBefore::on_phase_end(const Block& owner, uint32_t barrier) {
  Barrier& state = blocks_[owner.slot].barriers[barrier];
  state.ended = state.open;
}

void HappensBefore::on_phase_seen(const Instruction& op, const Warp& warp, Mask lanes,
                                  const Block& owner, uint32_t barrier) {
  const VectorClock& seen = blocks_[owner.slot].barriers[barrier].ended;
  if (!op.order.is_relaxed) return merge_into(warp, lanes, seen);
  merge_into(warp, lanes, seen.mapped([](const Entry& entry) {
    return entry.guarantees & (kRun | kInitFenced);
  }));
  for (ClockGroup& group : groups_of(warp)) {
    if ((group.lanes & lanes) != 0) group.unacquired = group.unacquired.joined(seen);
  }
}

std::unordered_map<uint64_t, VectorClock>& HappensBefore::flags_for(const Access& access) {
  return access.region->space == Space::shared ? blocks_[owner_of(access).slot].flags : flags_;
}

void HappensBefore::release(const Access& access) {
  const MemoryOrder& order = access.instruction.order;
  auto& flags = flags_for(access);
  const Guarantee needed = access.peer ? kFencedInCluster : kFencedInBlock;
  const int out_of_scope = (order.block_only || order.cluster_only ? kFenced : 0) |
                           (order.block_only ? kFencedInCluster : 0);
  for (const ClockGroup& group : groups(access.warp)) {
    const Mask lanes = group.lanes & access.lanes;
    if (lanes == 0) continue;
    const VectorClock known = order.releases ? fenced(joined_clock(access.warp, lanes, kOrdered),
                                                      guarantees_of(Fence::gpu))
                                             : group.clock.vector_clock;
    const VectorClock passed = known.mapped([&](const Entry& entry) {
      return (entry.guarantees & needed) == 0 ? 0 : (entry.guarantees | kOrdered) & ~out_of_scope;
    });
    if (passed.empty() && (order.is_atomic || flags.empty())) continue;
    for_each_lane(lanes, [&](int lane) {
      VectorClock& flag = flags[access.address(lane)];
      flag = order.is_atomic ? flag.joined(passed) : passed;
    });
  }
}

void HappensBefore::acquire(const Access& access) {
  const auto& flags = flags_for(access);
  const bool is_shared = access.region->space == Space::shared;
  for (Mask open = flags.empty() ? 0 : access.lanes; open != 0;) {
    const uint64_t address = access.address(first_lane(open));
    const Mask lanes =
        open & lanes_where([&](int lane) { return access.address(lane) == address; });
    open &= ~lanes;
    const auto flag = flags.find(address);
    if (flag == flags.end()) continue;
    merge_into(access.warp, lanes, flag->second.mapped([&](const Entry& entry) {
      const uint32_t reader = number_of(*access.warp.block);
      const bool is_near = (is_shared && !access.peer) || entry.epoch.block == reader ||
                           ((entry.guarantees & kFencedInCluster) != 0 &&
                            context_->share_cluster(entry.epoch.block, reader));
      return is_near || (entry.guarantees & kFenced) != 0 ? entry.guarantees : 0;
    }));
  }
}

}  // namespace kerncheck::ptx
