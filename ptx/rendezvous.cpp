// Where threads wait for each other: a warp's collectives and a block's barriers. As on the
// hardware, neither waits for a thread that has exited.

#include <algorithm>

#include "ptx/lanes.hpp"
#include "ptx/machine.hpp"

namespace kerncheck::ptx {
namespace {

using State = Strand::State;

const Instruction& instruction_at(const Warp& warp, const Strand& strand) {
  return warp.machine->program->code[strand.pc];
}

bool same_collective(const Instruction& a, const Instruction& b) {
  if (a.aligned) return &a == &b;
  return a.run == b.run && a.variant == b.variant && a.type == b.type;
}

// Visits the strands that wait at a collective like `op`, which need not be the same instruction.
template <class Visit>
void for_each_peer(Warp& warp, const Instruction& op, Visit&& visit) {
  for (Strand& strand : warp.strands) {
    const Instruction& own = instruction_at(warp, strand);
    if (strand.state == State::at_collective && same_collective(own, op)) visit(strand, own);
  }
}

// The lanes whose every live member is waiting with the same member mask.
Mask complete_lanes(Warp& warp, const Instruction& op) {
  Lanes<Mask> members{};
  Mask waiting = 0;
  for_each_peer(warp, op, [&](const Strand& strand, const Instruction& own) {
    const Arg arg = own.in[own.inputs - 1];
    require_defined(own, warp, arg, strand.lanes, "a member mask");
    const auto* given = warp.regs.lanes<Mask>(arg);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      members[lane] |= (strand.lanes & kLaneBits[lane]) != 0 ? given[lane] : 0;
    }
    waiting |= strand.lanes;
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

void run_across_strands(Warp& warp, const Instruction& op, Mask lanes) {
  Instruction joint = op;
  for (size_t i = 0; i < op.inputs; ++i) joint.in[i] = Registers::scratch(i, op.in[i].bits);
  for (size_t i = 0; i < op.outputs; ++i) {
    joint.out[i] = Registers::scratch(op.inputs + i, op.out[i].bits);
  }
  for_each_peer(warp, op, [&](const Strand& strand, const Instruction& own) {
    for (size_t i = 0; i < op.inputs; ++i) warp.regs.copy(joint.in[i], own.in[i], strand.lanes);
  });
  warp.machine->notify(&Observer::on_collective, joint, warp, lanes);
  op.run(joint, warp, lanes);
  for_each_peer(warp, op, [&](const Strand& strand, const Instruction& own) {
    for (size_t i = 0; i < op.outputs; ++i) {
      warp.regs.copy(own.out[i], joint.out[i], strand.lanes & lanes);
    }
  });
}

// A warp has arrived once all its live lanes wait at barriers of one number.
std::optional<size_t> barrier_reached(Warp& warp) {
  std::optional<size_t> number;
  for (const Strand& strand : warp.strands) {
    if (strand.state != State::at_barrier) return std::nullopt;
    const Instruction& op = instruction_at(warp, strand);
    require_defined(op, warp, op.in[0], strand.lanes, "a barrier number");
    require_defined(op, warp, op.in[1], strand.lanes, "a barrier's thread count");
    const size_t own = warp.regs.get(op.in[0], first_lane(strand.lanes)) % Block::kBarriers;
    if (number.value_or(own) != own) return std::nullopt;
    number = own;
  }
  return number;
}

void resume(Warp& warp) {
  for (Strand& strand : warp.strands) strand = {strand.pc + 1, strand.lanes};
}

void pass_barrier(Block& block, std::span<Warp* const> warps, bool whole_block) {
  std::vector<Arrival> arrivals;
  int threads = 0;
  int held = 0;
  for (Warp* warp : warps) {
    for (const Strand& strand : warp->strands) {
      const Instruction& op = instruction_at(*warp, strand);
      arrivals.push_back({warp, &op, strand.lanes});
      if (op.outputs == 0) continue;
      require_defined(op, *warp, op.in[2], strand.lanes, "a barrier's vote");
      threads += std::popcount(strand.lanes);
      held += std::popcount(strand.lanes & warp->regs.true_lanes(op.in[2]));
    }
  }
  warps[0]->machine->notify(&Observer::on_barrier, block, arrivals, whole_block);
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

}  // namespace

void release_collectives(Warp& warp) {
  for (size_t i = 0; i < warp.strands.size(); ++i) {
    const Strand first = warp.strands[i];
    if (first.state != State::at_collective || first.lanes == 0) continue;
    const Instruction& op = instruction_at(warp, first);
    const Mask lanes = complete_lanes(warp, op);
    if (lanes == 0) continue;
    Mask at_this_pc = 0;
    for_each_peer(warp, op, [&](const Strand& strand, const Instruction& own) {
      at_this_pc |= &own == &op ? strand.lanes : 0;
    });
    if ((lanes & ~at_this_pc) == 0) {
      warp.machine->notify(&Observer::on_collective, op, warp, lanes);
      op.run(op, warp, lanes);
    } else {
      run_across_strands(warp, op, lanes);
    }
    for (size_t j = warp.strands.size(); j-- > 0;) {
      const Strand released{warp.strands[j].pc + 1, warp.strands[j].lanes & lanes};
      warp.strands[j].lanes &= ~lanes;
      if (released.lanes != 0) warp.strands.push_back(released);
    }
  }
  std::erase_if(warp.strands, [](const Strand& strand) { return strand.lanes == 0; });
}

bool release_barriers(Block& block) {
  std::array<std::vector<Warp*>, Block::kBarriers> waiting;
  size_t live = 0;
  bool released = false;
  for (Warp& warp : block.warps) {
    live += warp.live != 0 ? 1 : 0;
    const auto number = barrier_reached(warp);
    if (!number) continue;
    if (static_cast<BarrierOp>(instruction_at(warp, warp.strands[0]).variant) ==
        BarrierOp::arrive) {
      ++block.arrived[*number];
      warp.machine->notify(&Observer::on_arrive, warp, warp.launched,
                           static_cast<uint32_t>(*number));
      resume(warp);
      released = true;
    } else {
      waiting[*number].push_back(&warp);
    }
  }
  for (size_t number = 0; number < Block::kBarriers; ++number) {
    const std::vector<Warp*>& warps = waiting[number];
    if (warps.empty()) continue;
    const Strand& first = warps[0]->strands[0];
    const size_t asked =
        warps[0]->regs.get(instruction_at(*warps[0], first).in[1], first_lane(first.lanes));
    size_t expected = asked / kWarpSize;
    if (expected == 0 || expected == block.warps.size()) expected = live;
    const auto early = std::min<size_t>(block.arrived[number], expected - 1);
    if (warps.size() + early < expected) continue;
    block.arrived[number] -= static_cast<int>(early);
    pass_barrier(block, std::span(warps).first(expected - early), asked == 0);
    released = true;
  }
  return released;
}

}  // namespace kerncheck::ptx
