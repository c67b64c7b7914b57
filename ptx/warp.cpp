// Runs one warp. Lanes part at a branch, and the strand at the lowest pc always goes first, so
// they meet again where their paths join.

#include <algorithm>
#include <limits>

#include "core/text.hpp"
#include "ptx/detour.hpp"
#include "ptx/lanes.hpp"
#include "ptx/machine.hpp"

namespace kerncheck::ptx {
namespace {

using State = Strand::State;

void start(Warp& warp) {
  Machine& machine = *warp.machine;
  if (!machine.spare_registers.empty()) {
    warp.regs = std::move(machine.spare_registers.back());
    machine.spare_registers.pop_back();
  }
  warp.regs.reset(*machine.program, machine.constants.data());
  for (const Special& special : machine.program->specials) {
    Lanes<uint32_t> values;
    special.fill(warp, values);
    warp.regs.write(special.arg, values, ~Mask{0});
    warp.regs.define(special.arg, ~Mask{0});
  }
  warp.local.reset_undefined(machine.program->local_bytes * kWarpSize);
  warp.commits.clear();
  warp.bulk_commits.clear();
  warp.started = true;
}

inline void compute(const Instruction& op, Warp& warp, Mask mask) {
  Mask undefined = 0;
  for (size_t i = 0; i < op.inputs; ++i) undefined |= warp.regs.undefined(op.in[i]);
  undefined &= mask;
  if (undefined != 0) (op.spread ? op.spread : spread_whole)(op, warp, undefined);
  op.run(op, warp, mask);
  for (size_t i = 0; i < op.outputs; ++i) warp.regs.define(op.out[i], mask & ~undefined);
}

void spoil_results(const Instruction& op, Warp& warp, int lane, Origin origin) {
  for (size_t i = 0; i < op.outputs; ++i)
    warp.regs.set_undefined_bits(op.out[i], lane, ~uint64_t{0}, origin);
}

// Lanes with an undefined condition skip a detour, and all that it might write becomes undefined.
// Returns whether any did.
[[gnu::noinline]] bool skip_detour(const Instruction& branch, Warp& warp, Strand& strand,
                                   int& loops) {
  const Program& program = *warp.machine->program;
  const std::optional<Detour> detour = Detour::of(program, branch);
  if (!detour) return false;
  const Mask lanes = warp.regs.undefined(branch.guard) & strand.lanes;
  for_each_lane(lanes, [&](int lane) {
    const Origin origin = warp.regs.origin(branch.guard, lane);
    for (const uint32_t pc : detour->pcs) spoil_results(program.code[pc], warp, lane, origin);
  });
  warp.strands.push_back({detour->join, lanes});
  if (detour->join <= branch.pc) --loops;
  strand = {branch.pc, strand.lanes & ~lanes};
  return true;
}

// An undefined guard leaves a computed result undefined. On anything else it is a use.
Mask guarded_lanes(const Instruction& op, Warp& warp, Mask lanes) {
  const Mask undefined = warp.regs.undefined(op.guard) & lanes;
  if (undefined != 0 && op.flow != Flow::compute)
    require_defined(op, warp, op.guard, lanes, "a branch");
  for_each_lane(undefined,
                [&](int lane) { spoil_results(op, warp, lane, warp.regs.origin(op.guard, lane)); });
  const Mask held = warp.regs.true_lanes(op.guard);
  return lanes & ~undefined & (op.guard_negated ? ~held : held);
}

// Runs until the strand parts, waits, ends or reaches `limit`, and puts back what is left of it.
void run_strand(Warp& warp, Strand strand, uint32_t limit, int& loops) {
  Machine& machine = *warp.machine;
  const Instruction* code = machine.program->code.data();
  uint8_t* reached = machine.reached.data();
  while (strand.pc < limit && loops > 0) {
    const Instruction& op = code[strand.pc++];
    ++machine.steps;
    if (op.guarded && op.flow == Flow::branch &&
        (warp.regs.undefined(op.guard) & strand.lanes) != 0 && skip_detour(op, warp, strand, loops))
      break;
    const Mask mask = op.guarded ? guarded_lanes(op, warp, strand.lanes) : strand.lanes;
    if (op.flow == Flow::branch && op.guarded) {
      machine.notify(&Observer::on_branch, op, mask, strand.lanes & ~mask);
    }
    if (mask == 0) continue;
    reached[op.pc] = 1;
    if (op.flow == Flow::compute) {
      compute(op, warp, mask);
      continue;
    }
    if (op.flow == Flow::effect) {
      warp.polled |= op.polls;
      op.run(op, warp, mask);
      if (warp.waits_at) loops = 0;
      continue;
    }
    if (op.flow == Flow::branch) {
      if (op.target <= op.pc) --loops;
      if (mask == strand.lanes) {
        strand.pc = op.target;
        continue;
      }
      warp.strands.push_back({op.target, mask});
    } else if (op.flow == Flow::exit) {
      warp.live &= ~mask;
    } else {
      const bool is_barrier = op.flow == Flow::barrier;
      warp.strands.push_back({op.pc, mask, is_barrier ? State::at_barrier : State::at_collective});
    }
    strand.lanes &= ~mask;
    break;
  }
  // Lanes that poll may be waiting for others of their own warp, at a higher pc.
  if (loops == 0 && (warp.polled || warp.waits_at)) strand.state = State::yielded;
  if (strand.lanes != 0) warp.strands.push_back(strand);
}

// Takes out all the ready lanes at the lowest pc. `limit` becomes the next pc with ready lanes.
Strand take_next(Warp& warp, uint32_t& limit) {
  if (std::ranges::count(warp.strands, State::ready, &Strand::state) == 0) {
    for (Strand& strand : warp.strands) {
      if (strand.state == State::yielded) strand.state = State::ready;
    }
  }
  Strand next{limit};
  for (const Strand& strand : warp.strands) {
    if (strand.state == State::ready) next.pc = std::min(next.pc, strand.pc);
  }
  std::erase_if(warp.strands, [&](const Strand& strand) {
    if (strand.state != State::ready) return false;
    if (strand.pc == next.pc) {
      next.lanes |= strand.lanes;
    } else {
      limit = std::min(limit, strand.pc);
    }
    return strand.pc == next.pc;
  });
  return next;
}

}  // namespace

bool run_warp(Warp& warp, int loops) {
  if (!warp.started) start(warp);
  warp.polled = false;
  warp.waits_at = nullptr;
  bool ran = false;
  for (; loops > 0; ran = true) {
    uint32_t limit = std::numeric_limits<uint32_t>::max();
    const Strand strand = take_next(warp, limit);
    if (strand.lanes == 0) break;
    run_strand(warp, strand, limit, loops);
    release_collectives(warp);
  }
  if (warp.live == 0) warp.machine->spare_registers.push_back(std::move(warp.regs));
  return ran;
}

Dim3 Warp::thread_index(int lane) const {
  return split_index(index * kWarpSize + lane, machine->launch->block);
}

Site Warp::site(uint32_t pc, int lane) const {
  Site result = machine->program->sites[pc];
  result.thread = describe_thread(*machine->launch, block->number, index * kWarpSize + lane);
  return result;
}

std::string describe_thread(const Launch& launch, int64_t block, int64_t thread) {
  return fmt::format("block ({}), thread ({})", join(split_index(block, launch.grid), ","),
                     join(split_index(thread, launch.block), ","));
}

}  // namespace kerncheck::ptx
