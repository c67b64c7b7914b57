// Reports barriers and warp collectives that not all of their threads reach, and misused mbarriers
// and copies.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "ptx/checkers/checkers.hpp"

namespace kerncheck::ptx {
namespace {

[[noreturn]] void report(const Warp& warp, uint32_t pc, Mask lanes, std::string summary) {
  throw StopLaunch{
      {kinds::kBarrierDivergence, std::move(summary), warp.site(pc, first_lane(lanes))}};
}

std::string thread_at(const Warp& warp, uint32_t pc, Mask lanes, std::string_view verb) {
  return fmt::format("thread {} {} at {}", warp.index * kWarpSize + first_lane(lanes), verb,
                     warp.context->kernel->sites[pc].short_name());
}

// A warp that never gets its registers is why the others wait.
void check_registers(const Block& stuck) {
  for (const Block* block : stuck.cluster) {
    for (const Warp& warp : block->warps) {
      for (const LaneGroup& lane_group : warp.lane_groups) {
        const Instruction& op = warp.context->kernel->code[lane_group.pc];
        if (lane_group.state != LaneGroup::State::at_barrier || lane_group.lanes != warp.live ||
            static_cast<BarrierOp>(op.variant) != BarrierOp::registers)
          continue;
        throw StopLaunch{{kinds::kHang,
                          fmt::format("setmaxnreg waits for {} registers a thread, and the block's "
                                      "other warps never give up enough",
                                      warp.regs.get(op.in[0], 0)),
                          warp.site(op.pc, 0)}};
      }
    }
  }
}

// The pc of each lane's latest shared access. The latest of all is kept apart, since the next
// access mostly has the same lanes.
struct LastAccesses {
  Mask lanes = ~Mask{0};
  uint32_t pc = kNoPc;
  Lanes<uint32_t> earlier;

  void note(Mask by, uint32_t at) {
    for_each_lane(lanes & ~by, [&](int lane) { earlier[lane] = pc; });
    lanes = by;
    pc = at;
  }
  [[nodiscard]] uint32_t of(int lane) const {
    return (lanes & kLaneBits[lane]) != 0 ? pc : earlier[lane];
  }
};

class BarrierChecker : public Observer {
 public:
  void on_block_start(const Block& block) override {
    if (block.slot >= last_shared_.size()) last_shared_.resize(block.slot + 1);
    forget(block);
  }

  void on_access(const Access& access) override {
    if (!access.region || access.region->space != Space::shared) return;
    LastAccesses& last = last_shared_[access.warp.block->slot][access.warp.index];
    const uint32_t pc = access.instruction.pc;
    const Mask lanes = access.issuer < 0 ? access.lanes : kLaneBits[access.issuer];
    last.note(lanes, pc);
  }

  void on_collective(const Instruction& op, const Warp& warp, Mask lanes) override {
    if (op.aligned && lanes != ~Mask{0}) {
      report(warp, op.pc, lanes,
             fmt::format("a matrix instruction needs all 32 lanes, and lane {} is not there",
                         first_lane(~lanes)));
    }
    const auto* members = warp.regs.lanes<Mask>(op.in[op.inputs - 1]);
    if (op.in[op.inputs - 1].is_constant && (lanes & ~members[0]) == 0) return;
    Mask strays = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) strays |= ~members[lane] & kLaneBits[lane];
    strays &= lanes;
    if (strays == 0) return;
    report(warp, op.pc, strays,
           fmt::format("lane {} runs a warp operation whose mask {:#010x} leaves it out",
                       first_lane(strays), members[first_lane(strays)]));
  }

  void on_barrier(const Block& block, std::span<const BarrierArrival> arrivals,
                  bool whole_block) override {
    const BarrierArrival* leader = arrivals.data();
    for (const BarrierArrival& other : arrivals) {
      // With a thread count, only each warp has to agree on the instruction.
      if (!whole_block && other.warp != leader->warp) leader = &other;
      if (other.instruction == leader->instruction) continue;
      if (!other.instruction->aligned || !leader->instruction->aligned) continue;
      const BarrierArrival& early =
          other.instruction->pc < leader->instruction->pc ? other : *leader;
      const BarrierArrival& late = &early == leader ? other : *leader;
      report(*early.warp, early.instruction->pc, early.lanes,
             "not all threads reach this barrier: " +
                 thread_at(*late.warp, late.instruction->pc, late.lanes, "waits at another,"));
    }
    if (!whole_block) return;
    for (const Warp& warp : block.warps) check_exited(warp, arrivals[0]);
    forget(block);
  }

  void on_misuse(const Instruction& op, const Warp& warp, int lane,
                 const std::string& why) override {
    throw StopLaunch{{kinds::kAsyncHazard, why, warp.site(op.pc, lane)}};
  }

  void on_stall(const Block& block, uint64_t /*steps*/) override { check_registers(block); }

  void on_deadlock(const Block& block) override {
    check_registers(block);
    std::vector<std::pair<const Warp*, LaneGroup>> waiting;
    for (const Warp& warp : block.warps) {
      for (const LaneGroup& lane_group : warp.lane_groups) waiting.emplace_back(&warp, lane_group);
    }
    const auto [first, last] =
        std::ranges::minmax(waiting, {}, [](const auto& entry) { return entry.second.pc; });
    report(*first.first, first.second.pc, first.second.lanes,
           "threads wait here for others that never come" +
               (first.second.pc == last.second.pc
                    ? ""
                    : ": " + thread_at(*last.first, last.second.pc, last.second.lanes, "waits")));
  }

 private:
  void forget(const Block& block) {
    last_shared_[block.slot].resize(block.warps.size());
    for (LastAccesses& last : last_shared_[block.slot]) last.note(~Mask{0}, kNoPc);
  }

  // A thread that returns before a barrier counts as having arrived, and many kernels rely on that.
  // One that goes round the barrier and then uses shared memory is another matter. A global access
  // proves nothing, since nvcc may merge an early return's store with one after the barrier.
  void check_exited(const Warp& warp, const BarrierArrival& arrival) {
    const uint32_t barrier = arrival.instruction->pc;
    for_each_lane(warp.launched & ~warp.live, [&](int lane) {
      const uint32_t access = last_shared_[warp.block->slot][warp.index].of(lane);
      if (access == kNoPc) return;
      const DecodedKernel& kernel = *warp.context->kernel;
      if (!reaches(kernel, barrier, access) || reaches(kernel, access, barrier)) return;
      report(*arrival.warp, barrier, arrival.lanes,
             "not all threads reach this barrier: " +
                 thread_at(warp, access, kLaneBits[lane], "skips it and uses shared memory"));
    });
  }

  bool reaches(const DecodedKernel& kernel, uint32_t from, uint32_t to) {
    if (!reachable_.contains(from)) reachable_[from] = kernel.reachable_from(from);
    return reachable_[from][to];
  }

  // By block slot and warp: each lane's latest shared access since the last barrier.
  std::vector<std::vector<LastAccesses>> last_shared_;
  std::map<uint32_t, std::vector<bool>> reachable_;
};

}  // namespace

std::unique_ptr<Observer> make_barrier_checker(const CheckerInputs& /*inputs*/) {
  return std::make_unique<BarrierChecker>();
}

}  // namespace kerncheck::ptx
