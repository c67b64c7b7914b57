// Runs one warp. Lanes part at a branch, and the group at the lowest pc always goes first, so
// they meet again where their paths join.

#include <algorithm>
#include <limits>

#include "core/util/text.hpp"
#include "ptx/exec/lanewise.hpp"
#include "ptx/exec/launch_context.hpp"
#include "ptx/exec/pure_branch.hpp"

namespace kerncheck::ptx {
namespace {

using State = LaneGroup::State;

void start(Warp& warp) {
  LaunchContext& context = *warp.context;
  if (!context.spare_registers.empty()) {
    warp.regs = std::move(context.spare_registers.back());
    context.spare_registers.pop_back();
  }
  warp.regs.reset(*context.kernel, context.constants.data());
  for (const SpecialRegister& special : context.kernel->specials) {
    special.fill(warp, warp.regs.whole<uint32_t>(special.arg));
    warp.regs.define(special.arg, ~Mask{0});
  }
  if (context.kernel->local_bytes > 0)
    warp.local.reset_undefined(context.kernel->local_bytes * kWarpSize);
  warp.commits.clear();
  warp.bulk_commits.clear();
  warp.product_commits.clear();
  warp.product_time = 0;
  warp.has_open_products = false;
  warp.started = true;
}

[[gnu::noinline]] void compute(const Instruction& op, Warp& warp, Mask mask) {
  Mask undefined = 0;
  for (size_t i = 0; i < op.inputs; ++i) undefined |= warp.regs.undefined(op.in[i]);
  undefined &= mask;
  if (undefined != 0) (op.propagate ? op.propagate : propagate_whole)(op, warp, undefined);
  op.run(op, warp, mask);
  for (size_t i = 0; i < op.outputs; ++i) warp.regs.define(op.out[i], mask & ~undefined);
}

[[gnu::noinline]] void undefine_results(const Instruction& op, Warp& warp, int lane,
                                        Origin origin) {
  for (size_t i = 0; i < op.outputs; ++i)
    warp.regs.set_undefined_bits(op.out[i], lane, ~uint64_t{0}, origin.computed());
}

// Lanes with an undefined condition skip a PureBranch, and all that it might write becomes
// undefined. Returns whether any did.
[[gnu::noinline]] bool skip_pure_branch(const Instruction& branch, Warp& warp,
                                        LaneGroup& lane_group, int& loops) {
  const DecodedKernel& kernel = *warp.context->kernel;
  const std::optional<PureBranch> pure = PureBranch::of(kernel, branch);
  if (!pure) return false;
  const Mask lanes = warp.regs.undefined(branch.guard) & lane_group.lanes;
  for_each_lane(lanes, [&](int lane) {
    const Origin origin = warp.regs.origin(branch.guard, lane);
    for (const uint32_t pc : pure->pcs) undefine_results(kernel.code[pc], warp, lane, origin);
  });
  warp.lane_groups.push_back({pure->join, lanes});
  if (pure->join <= branch.pc) --loops;
  lane_group = {branch.pc, lane_group.lanes & ~lanes};
  return true;
}

// An undefined guard leaves a computed result undefined. On anything else it is a use.
Mask guarded_lanes(const Instruction& op, Warp& warp, Mask lanes) {
  const Mask undefined = warp.regs.undefined(op.guard) & lanes;
  if (undefined != 0 && op.flow != Flow::compute)
    require_defined(op, warp, op.guard, lanes, "a branch");
  for_each_lane(undefined, [&](int lane) {
    undefine_results(op, warp, lane, warp.regs.origin(op.guard, lane));
  });
  const Mask held = warp.regs.true_lanes(op.guard);
  return lanes & ~undefined & (op.guard_negated ? ~held : held);
}

// Returns false, having done nothing, if the run reads anything undefined.
bool run_fused(const Instruction* first, Warp& warp, Mask lanes) {
  LaunchContext& context = *warp.context;
  const uint32_t length = first->fused.length;
  const FusedRun run = first->fused;
  const uint32_t* lists = context.kernel->fused_lists.data();
  if (!warp.regs.define_results(run, lists, lanes)) return false;
  for (const uint32_t step : std::span(lists + run.first + run.reads + run.writes, run.steps))
    first[step].run(first[step], warp, lanes);
  uint8_t* reached = &context.reached[first->pc];
  if (reached[length - 1] == 0) std::fill_n(reached, length, 1);
  context.steps += length;
  return true;
}

// Whether a collective can run at once: every live lane is here, and all name the same members.
bool needs_no_wait(const Instruction& op, const Warp& warp, Mask lanes) {
  const Arg arg = op.in[op.inputs - 1];
  if (lanes != warp.live || (warp.regs.undefined(arg) & lanes) != 0) return false;
  if (arg.is_constant) return true;
  const auto* members = warp.regs.lanes<Mask>(arg);
  const Mask wanted = members[first_lane(lanes)];
  return (lanes & lanes_where([&](int lane) { return members[lane] != wanted; })) == 0;
}

// Runs until the group parts, waits, ends or reaches `limit`, and puts back what is left of it.
void run_lane_group(Warp& warp, LaneGroup lane_group, uint32_t limit, int& loops) {
  LaunchContext& context = *warp.context;
  const Instruction* code = context.kernel->code.data();
  uint8_t* reached = context.reached.data();
  while (lane_group.pc < limit && loops > 0) {
    const Instruction& op = code[lane_group.pc];
    if (const uint32_t end = op.pc + op.fused.length;
        end > op.pc && end <= limit && run_fused(&op, warp, lane_group.lanes)) {
      lane_group.pc = end;
      continue;
    }
    ++lane_group.pc;
    ++context.steps;
    if (op.guarded && op.flow == Flow::branch &&
        (warp.regs.undefined(op.guard) & lane_group.lanes) != 0 &&
        skip_pure_branch(op, warp, lane_group, loops))
      break;
    const Mask mask = op.guarded ? guarded_lanes(op, warp, lane_group.lanes) : lane_group.lanes;
    if (op.flow == Flow::branch && op.guarded) {
      for (Observer* observer : context.listeners[kBranch])
        observer->on_branch(op, mask, lane_group.lanes & ~mask);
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
    if (op.flow == Flow::collective && needs_no_wait(op, warp, mask)) {
      context.notify_collective(op, warp, mask);
      op.run(op, warp, mask);
      continue;
    }
    if (op.flow == Flow::branch) {
      if (op.target <= op.pc) --loops;
      if (mask == lane_group.lanes) {
        lane_group.pc = op.target;
        continue;
      }
      warp.lane_groups.push_back({op.target, mask});
    } else if (op.flow == Flow::exit) {
      warp.live &= ~mask;
      warp.exit_pc = op.pc;
    } else {
      const bool is_barrier = op.flow == Flow::barrier;
      warp.lane_groups.push_back(
          {op.pc, mask, is_barrier ? State::at_barrier : State::at_collective});
    }
    lane_group.lanes &= ~mask;
    break;
  }
  // Lanes that poll may be waiting for others of their own warp, at a higher pc.
  if (loops == 0 && (warp.polled || warp.waits_at)) lane_group.state = State::yielded;
  if (lane_group.lanes != 0) warp.lane_groups.push_back(lane_group);
}

// Takes out all the ready lanes at the lowest pc. `limit` becomes the next pc with ready lanes.
LaneGroup take_next(Warp& warp, uint32_t& limit) {
  if (warp.lane_groups.size() == 1 && warp.lane_groups[0].state == State::ready) {
    const LaneGroup only = warp.lane_groups[0];
    warp.lane_groups.clear();
    return only;
  }
  if (std::ranges::count(warp.lane_groups, State::ready, &LaneGroup::state) == 0) {
    for (LaneGroup& lane_group : warp.lane_groups) {
      if (lane_group.state == State::yielded) lane_group.state = State::ready;
    }
  }
  LaneGroup next{limit};
  for (const LaneGroup& lane_group : warp.lane_groups) {
    if (lane_group.state == State::ready) next.pc = std::min(next.pc, lane_group.pc);
  }
  std::erase_if(warp.lane_groups, [&](const LaneGroup& lane_group) {
    if (lane_group.state != State::ready) return false;
    if (lane_group.pc == next.pc) {
      next.lanes |= lane_group.lanes;
    } else {
      limit = std::min(limit, lane_group.pc);
    }
    return lane_group.pc == next.pc;
  });
  return next;
}

}  // namespace

bool run_warp(Warp& warp, int loops) {
  warp.polled = false;
  warp.waits_at = nullptr;
  bool ran = false;
  with_vectors([&] {
    if (!warp.started) start(warp);
    for (int left = loops; left > 0; ran = true) {
      uint32_t limit = std::numeric_limits<uint32_t>::max();
      const LaneGroup lane_group = take_next(warp, limit);
      if (lane_group.lanes == 0) break;
      run_lane_group(warp, lane_group, limit, left);
      if (std::ranges::count(warp.lane_groups, State::at_collective, &LaneGroup::state) > 0)
        release_collectives(warp);
    }
  });
  if (warp.live == 0) warp.context->spare_registers.push_back(std::move(warp.regs));
  return ran;
}

Site Warp::site(uint32_t pc, int lane) const {
  Site result = context->kernel->sites[pc];
  result.thread = describe_thread(*context->launch, block->number, index * kWarpSize + lane);
  return result;
}

std::string describe_thread(const Launch& launch, int64_t block, int64_t thread) {
  return fmt::format("block ({}), thread ({})", join(split_index(block, launch.grid), ","),
                     join(split_index(thread, launch.block), ","));
}

}  // namespace kerncheck::ptx
