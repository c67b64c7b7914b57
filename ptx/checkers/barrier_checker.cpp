#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "ptx/checkers/checkers.hpp"

namespace kerncheck::ptx {
namespace {

[[noreturn]] void report(const Warp& warp, uint32_t pc, Mask lanes, std::string summary) {
  throw Halt{{kinds::kBarrierDivergence, std::move(summary), warp.site(pc, first_lane(lanes))}};
}

std::string thread_at(const Warp& warp, uint32_t pc, Mask lanes, std::string_view verb) {
  return fmt::format("thread {} {} at {}", warp.index * kWarpSize + first_lane(lanes), verb,
                     warp.machine->program->sites[pc].short_name());
}

std::vector<bool> reachable_from(const Program& program, uint32_t start) {
  std::vector<bool> seen(program.code.size());
  for (std::vector open{start}; !open.empty();) {
    const Instruction& op = program.code[open.back()];
    open.pop_back();
    if (seen[op.pc]) continue;
    seen[op.pc] = true;
    if (op.flow == Flow::branch) open.push_back(op.target);
    if (op.guarded || (op.flow != Flow::branch && op.flow != Flow::exit)) open.push_back(op.pc + 1);
  }
  return seen;
}

class BarrierChecker : public Observer {
 public:
  void on_block_start(const Block& block) override {
    if (block.slot >= last_shared_.size()) last_shared_.resize(block.slot + 1);
    forget(block);
  }

  void on_access(const Access& access) override {
    if (!access.region || access.region->space != Space::shared) return;
    Lanes<uint32_t>& last = last_shared_[access.warp.block->slot][access.warp.index];
    const uint32_t pc = access.instruction.pc;
    const Mask lanes = access.issuer < 0 ? access.lanes : kLaneBits[access.issuer];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      last[lane] = (lanes & kLaneBits[lane]) != 0 ? pc : last[lane];
    }
  }

  void on_collective(const Instruction& op, const Warp& warp, Mask lanes) override {
    if (op.aligned && lanes != ~Mask{0}) {
      report(warp, op.pc, lanes,
             fmt::format("a matrix instruction needs all 32 lanes, and lane {} is not there",
                         first_lane(~lanes)));
    }
    const auto* members = warp.regs.lanes<Mask>(op.in[op.inputs - 1]);
    const Mask strays =
        lanes & lanes_where([&](int lane) { return (members[lane] & kLaneBits[lane]) == 0; });
    if (strays == 0) return;
    report(warp, op.pc, strays,
           fmt::format("lane {} runs a warp operation whose mask {:#010x} leaves it out",
                       first_lane(strays), members[first_lane(strays)]));
  }

  void on_barrier(const Block& block, std::span<const Arrival> arrivals,
                  bool whole_block) override {
    const Arrival* leader = arrivals.data();
    for (const Arrival& other : arrivals) {
      // With a thread count, only each warp has to agree on the instruction.
      if (!whole_block && other.warp != leader->warp) leader = &other;
      if (other.instruction == leader->instruction) continue;
      if (!other.instruction->aligned || !leader->instruction->aligned) continue;
      const Arrival& early = other.instruction->pc < leader->instruction->pc ? other : *leader;
      const Arrival& late = &early == leader ? other : *leader;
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
    throw Halt{{kinds::kAsyncHazard, why, warp.site(op.pc, lane)}};
  }

  void on_deadlock(const Block& block) override {
    std::vector<std::pair<const Warp*, Strand>> waiting;
    for (const Warp& warp : block.warps) {
      for (const Strand& strand : warp.strands) waiting.emplace_back(&warp, strand);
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
    Lanes<uint32_t> none;
    none.fill(Origin::kNone);
    last_shared_[block.slot].assign(block.warps.size(), none);
  }

  // A thread that returns before a barrier counts as having arrived, and many kernels rely on that.
  // One that goes round the barrier and then uses shared memory is another matter. A global access
  // proves nothing, since nvcc may merge an early return's store with one after the barrier.
  void check_exited(const Warp& warp, const Arrival& arrival) {
    const uint32_t barrier = arrival.instruction->pc;
    for_each_lane(warp.launched & ~warp.live, [&](int lane) {
      const uint32_t access = last_shared_[warp.block->slot][warp.index][lane];
      if (access == Origin::kNone) return;
      const Program& program = *warp.machine->program;
      if (!reaches(program, barrier, access) || reaches(program, access, barrier)) return;
      report(*arrival.warp, barrier, arrival.lanes,
             "not all threads reach this barrier: " +
                 thread_at(warp, access, kLaneBits[lane], "skips it and uses shared memory"));
    });
  }

  bool reaches(const Program& program, uint32_t from, uint32_t to) {
    if (!reachable_.contains(from)) reachable_[from] = reachable_from(program, from);
    return reachable_[from][to];
  }

  // By block slot and warp: each lane's latest shared access since the last barrier.
  std::vector<std::vector<Lanes<uint32_t>>> last_shared_;
  std::map<uint32_t, std::vector<bool>> reachable_;
};

}  // namespace

std::unique_ptr<Observer> make_barrier_checker() { return std::make_unique<BarrierChecker>(); }

}  // namespace kerncheck::ptx
