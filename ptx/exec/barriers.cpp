// Where threads wait for each other: a warp's collectives, a warpgroup's products, and the
// barriers of a block and of a cluster. As on the hardware, no barrier waits for a thread that has
// exited.

#include <algorithm>

#include "ptx/exec/lanewise.hpp"
#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {
namespace {

using State = LaneGroup::State;

const Instruction& instruction_at(const Warp& warp, const LaneGroup& lane_group) {
  return warp.context->kernel->code[lane_group.pc];
}

bool same_collective(const Instruction& a, const Instruction& b) {
  if (a.aligned) return &a == &b;
  return a.run == b.run && a.variant == b.variant && a.type == b.type;
}

// Visits the lane groups that wait at a collective like `op`, which need not be the same
// instruction.
template <class Visit>
void for_each_peer(Warp& warp, const Instruction& op, Visit&& visit) {
  for (LaneGroup& lane_group : warp.lane_groups) {
    const Instruction& own = instruction_at(warp, lane_group);
    if (lane_group.state == State::at_collective && same_collective(own, op))
      visit(lane_group, own);
  }
}

// The lanes whose every live member is waiting with the same member mask.
Mask complete_lanes(Warp& warp, const Instruction& op) {
  Lanes<Mask> members{};
  Mask waiting = 0;
  for_each_peer(warp, op, [&](const LaneGroup& lane_group, const Instruction& own) {
    const Arg arg = own.in[own.inputs - 1];
    require_defined(own, warp, arg, lane_group.lanes, "a member mask");
    const auto* given = warp.regs.lanes<Mask>(arg);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      members[lane] |= (lane_group.lanes & kLaneBits[lane]) != 0 ? given[lane] : 0;
    }
    waiting |= lane_group.lanes;
  });
  Mask complete = 0;
  while (waiting != 0) {
    const Mask wanted = members[first_lane(waiting)];
    const Mask group = waiting & lanes_where([&](int lane) { return members[lane] == wanted; });
    if ((wanted & warp.live & ~group) == 0) complete |= group;
    waiting &= ~group;
  }
  return complete;
}

void run_across_lane_groups(Warp& warp, const Instruction& op, Mask lanes) {
  Instruction joint = op;
  for (size_t i = 0; i < op.inputs; ++i) joint.in[i] = Registers::scratch(i, op.in[i].bits);
  for (size_t i = 0; i < op.outputs; ++i) {
    joint.out[i] = Registers::scratch(op.inputs + i, op.out[i].bits);
  }
  for_each_peer(warp, op, [&](const LaneGroup& lane_group, const Instruction& own) {
    for (size_t i = 0; i < op.inputs; ++i) warp.regs.copy(joint.in[i], own.in[i], lane_group.lanes);
  });
  warp.context->notify_collective(joint, warp, lanes);
  op.run(joint, warp, lanes);
  for_each_peer(warp, op, [&](const LaneGroup& lane_group, const Instruction& own) {
    for (size_t i = 0; i < op.outputs; ++i) {
      warp.regs.copy(own.out[i], joint.out[i], lane_group.lanes & lanes);
    }
  });
}

// A warp has arrived once all its live lanes wait at barriers of one number.
std::optional<size_t> barrier_reached(Warp& warp) {
  std::optional<size_t> number;
  for (const LaneGroup& lane_group : warp.lane_groups) {
    if (lane_group.state != State::at_barrier) return std::nullopt;
    const Instruction& op = instruction_at(warp, lane_group);
    if (static_cast<BarrierOp>(op.variant) >= BarrierOp::cluster) return std::nullopt;
    require_defined(op, warp, op.in[0], lane_group.lanes, "a barrier number");
    require_defined(op, warp, op.in[1], lane_group.lanes, "a barrier's thread count");
    const size_t own = warp.regs.get(op.in[0], first_lane(lane_group.lanes)) % Block::kBarriers;
    if (number.value_or(own) != own) return std::nullopt;
    number = own;
  }
  return number;
}

void resume(Warp& warp) {
  for (LaneGroup& lane_group : warp.lane_groups) lane_group = {lane_group.pc + 1, lane_group.lanes};
}

void pass_barrier(Block& block, std::span<Warp* const> warps, bool whole_block) {
  std::vector<BarrierArrival> arrivals;
  arrivals.reserve(warps.size());
  int threads = 0;
  int held = 0;
  for (Warp* warp : warps) {
    for (const LaneGroup& lane_group : warp->lane_groups) {
      const Instruction& op = instruction_at(*warp, lane_group);
      arrivals.push_back({warp, &op, lane_group.lanes});
      if (op.outputs == 0) continue;
      require_defined(op, *warp, op.in[2], lane_group.lanes, "a barrier's vote");
      threads += std::popcount(lane_group.lanes);
      held += std::popcount(lane_group.lanes & warp->regs.true_lanes(op.in[2]));
    }
  }
  warps[0]->context->notify(&Observer::on_barrier, block, arrivals, whole_block);
  for (const auto& [arrived, op, lanes] : arrivals) {
    if (op->outputs == 0) continue;
    const auto kind = static_cast<BarrierOp>(op->variant);
    const bool truth = kind == BarrierOp::all ? held == threads : held > 0;
    Lanes<uint32_t> result;
    result.fill(kind == BarrierOp::count ? held : static_cast<int>(truth));
    block.warps[arrived->index].regs.write(op->out[0], result, lanes);
    block.warps[arrived->index].regs.define(op->out[0], lanes);
  }
  for (Warp* warp : warps) resume(*warp);
}

bool is_at(const Warp& warp, const LaneGroup& lane_group, BarrierOp kind) {
  return lane_group.state == State::at_barrier &&
         static_cast<BarrierOp>(instruction_at(warp, lane_group).variant) == kind;
}

// Runs the product at which all 128 threads of `first`'s warpgroup wait, if there is one.
bool release_warpgroup(Warp& first) {
  std::vector<Warp>& all = first.block->warps;
  if (first.index % kWarpsPerGroup != 0 || first.index + kWarpsPerGroup > std::ssize(all) ||
      first.live == 0 || !is_at(first, first.lane_groups[0], BarrierOp::warpgroup))
    return false;
  const Instruction& op = instruction_at(first, first.lane_groups[0]);
  const auto is_here = [&](const LaneGroup& lane_group) {
    return lane_group.state == State::at_barrier && lane_group.pc == op.pc;
  };
  const std::span warps(&first, kWarpsPerGroup);
  if (!std::ranges::all_of(warps, [&](const Warp& warp) {
        return warp.live == ~Mask{0} && std::ranges::all_of(warp.lane_groups, is_here);
      }))
    return false;
  op.run(op, first, ~Mask{0});
  std::ranges::for_each(warps, resume);
  return true;
}

// A warp that asks for more registers waits until others have given up as many. How many each
// starts with is for ptxas to say, so this takes the most that could fit.
bool release_for_registers(Warp& warp) {
  if (warp.live == 0 || !std::ranges::all_of(warp.lane_groups, [&](const LaneGroup& lane_group) {
        return is_at(warp, lane_group, BarrierOp::registers);
      }))
    return false;
  constexpr int kPerLaneOfBlock = 65536 / kWarpSize, kStep = 8;
  const int at_start = kPerLaneOfBlock / static_cast<int>(warp.block->warps.size()) / kStep * kStep;
  const auto wanted =
      static_cast<int>(warp.regs.get(instruction_at(warp, warp.lane_groups[0]).in[0], 0));
  int spare = at_start - wanted;
  for (const Warp& other : warp.block->warps) {
    if (other.live == 0) spare += at_start;
    if (other.live != 0 && other.registers != 0 && &other != &warp)
      spare += at_start - other.registers;
  }
  if (spare < 0) return false;
  warp.registers = wanted;
  resume(warp);
  return true;
}

bool release_cluster_waits(Warp& warp) {
  bool released = false;
  for (LaneGroup& lane_group : warp.lane_groups) {
    if ((lane_group.lanes & ~warp.past_cluster_phase) != 0 ||
        !is_at(warp, lane_group, BarrierOp::cluster))
      continue;
    warp.context->notify(&Observer::on_phase_seen, instruction_at(warp, lane_group), warp,
                         lane_group.lanes, *warp.block->cluster[0], kClusterBarrier);
    warp.past_cluster_phase &= ~lane_group.lanes;
    lane_group = {lane_group.pc + 1, lane_group.lanes};
    released = true;
  }
  return released;
}

}  // namespace

bool end_cluster_phase(Block& first) {
  Mask arrived = 0;
  for (const Block* block : first.cluster) {
    for (const Warp& warp : block->warps) {
      if ((warp.live & ~warp.in_cluster_phase) != 0) return false;
      arrived |= warp.live;
    }
  }
  if (arrived == 0) return false;
  for (Block* block : first.cluster) {
    for (Warp& warp : block->warps)
      warp.past_cluster_phase = std::exchange(warp.in_cluster_phase, 0);
  }
  first.warps[0].context->notify(&Observer::on_phase_end, first, kClusterBarrier);
  return true;
}

void release_collectives(Warp& warp) {
  for (size_t i = 0; i < warp.lane_groups.size(); ++i) {
    const LaneGroup first = warp.lane_groups[i];
    if (first.state != State::at_collective || first.lanes == 0) continue;
    const Instruction& op = instruction_at(warp, first);
    const Mask lanes = complete_lanes(warp, op);
    if (lanes == 0) continue;
    Mask at_this_pc = 0;
    for_each_peer(warp, op, [&](const LaneGroup& lane_group, const Instruction& own) {
      at_this_pc |= &own == &op ? lane_group.lanes : 0;
    });
    if ((lanes & ~at_this_pc) == 0) {
      warp.context->notify_collective(op, warp, lanes);
      op.run(op, warp, lanes);
    } else {
      run_across_lane_groups(warp, op, lanes);
    }
    for (size_t j = warp.lane_groups.size(); j-- > 0;) {
      const LaneGroup released{warp.lane_groups[j].pc + 1, warp.lane_groups[j].lanes & lanes};
      warp.lane_groups[j].lanes &= ~lanes;
      if (released.lanes != 0) warp.lane_groups.push_back(released);
    }
  }
  std::erase_if(warp.lane_groups,
                [](const LaneGroup& lane_group) { return lane_group.lanes == 0; });
}

bool release_barriers(Block& block) {
  std::array<Mask, Block::kBarriers> waiting{};
  Mask live = 0;
  bool released = false;
  for (Warp& warp : block.warps) {
    live |= warp.live != 0 ? kLaneBits[warp.index] : 0;
    const auto number = barrier_reached(warp);
    if (!number) {
      released |=
          release_warpgroup(warp) || release_for_registers(warp) || release_cluster_waits(warp);
      continue;
    }
    if (static_cast<BarrierOp>(instruction_at(warp, warp.lane_groups[0]).variant) ==
        BarrierOp::arrive) {
      ++block.arrived[*number];
      block.arrivers[*number] |= kLaneBits[warp.index];
      warp.context->notify(&Observer::on_arrive, instruction_at(warp, warp.lane_groups[0]), warp,
                           warp.launched, block, static_cast<uint32_t>(*number));
      resume(warp);
      released = true;
    } else {
      waiting[*number] |= kLaneBits[warp.index];
    }
  }
  for (size_t number = 0; number < Block::kBarriers; ++number) {
    if (waiting[number] == 0) continue;
    Lanes<Warp*> listed;
    size_t count = 0;
    for_each_lane(waiting[number], [&](int index) { listed[count++] = &block.warps[index]; });
    const std::span warps(listed.data(), count);
    const LaneGroup& first = warps[0]->lane_groups[0];
    const size_t asked =
        warps[0]->regs.get(instruction_at(*warps[0], first).in[1], first_lane(first.lanes));
    size_t expected = asked / kWarpSize;
    // A barrier for the whole block counts a warp that has exited once: as having arrived if it
    // did, and otherwise as no longer expected.
    if (expected == 0 || expected == block.warps.size())
      expected = std::popcount(live | block.arrivers[number]);
    const auto early = std::min<size_t>(block.arrived[number], expected - 1);
    if (warps.size() + early < expected) continue;
    block.arrived[number] -= static_cast<int>(early);
    if (block.arrived[number] == 0) block.arrivers[number] = 0;
    pass_barrier(block, warps.first(expected - early), asked == 0);
    released = true;
  }
  return released;
}

}  // namespace kerncheck::ptx
