#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ptx/decode/decoded_kernel.hpp"
#include "ptx/device/launch.hpp"
#include "ptx/exec/launch_memory.hpp"
#include "ptx/exec/observer.hpp"
#include "ptx/exec/registers.hpp"
#include "ptx/exec/schedule.hpp"
#include "ptx/exec/store_buffer.hpp"

namespace kerncheck::ptx {

/// How the lanes of an access lay around the first of them. An address register mostly keeps its
/// pattern from one access, warp and block to the next, so the latest is kept and only compared.
struct LanePattern {
  alignas(32) Lanes<int32_t> distances{};  ///< 0 for an idle lane.
  Lanes<int64_t> wide_distances{};         ///< The same, to compare a 64-bit register with.
  Mask lanes = 0;
  int32_t least = 0, most = 0;
  uint32_t spacing = 0;       ///< The distances, or-ed together.
  int32_t stride = 0;         ///< From each lane to the next, if all 32 are evenly spaced.
  uint64_t number = 0;        ///< See Access::pattern.
  int32_t group_stride = -1;  ///< See Access::group_stride.
};

/// The state that all the blocks of a running launch share: the kernel, its memory, the observers
/// and the schedule.
struct LaunchContext {
  const DecodedKernel* kernel = nullptr;
  const Launch* launch = nullptr;
  LaunchMemory memory;
  std::vector<Row> constants;
  std::vector<std::array<Lanes<uint32_t>, 3>> thread_indices;  ///< By warp and axis.
  std::span<Observer* const> observers;
  std::array<std::vector<Observer*>, kFrequentEvents> listeners;  ///< Those that want each event.
  std::vector<Registers> spare_registers;  ///< From ended warps, to be used again.
  uint64_t steps = 0;                      ///< Instructions run, counted once for a whole warp.
  uint32_t time = 0;                       ///< Accesses made, counted in the same way.
  std::array<LanePattern, Instruction::kPatterns> patterns;
  uint64_t patterns_seen = 0;
  Schedule schedule;
  StoreBuffer store_buffer;
  std::string printed;                 ///< By the kernel's calls of printf.
  std::vector<uint8_t> reached;        ///< By pc: whether any launch has run it.
  Dim3 cluster{1, 1, 1};               ///< Its size in blocks.
  std::vector<Dim3> sampled_clusters;  ///< Their first blocks. See Launch::sample.
  /// Where the lanes of the latest access to a peer lie, as that peer would name them.
  Lanes<uint64_t> peer_addresses;

  [[nodiscard]] bool has_clusters() const { return cluster[0] * cluster[1] * cluster[2] > 1; }
  /// How many are to run.
  [[nodiscard]] int64_t clusters() const {
    return sampled_clusters.empty() ? volume(launch->grid) / volume(cluster)
                                    : std::ssize(sampled_clusters);
  }
  /// The first block of the cluster that holds the block of this number.
  [[nodiscard]] Dim3 corner_of(int64_t block) const;
  /// For two blocks, by their numbers.
  [[nodiscard]] bool share_cluster(int64_t block, int64_t other) const {
    return corner_of(block) == corner_of(other);
  }

  template <class... Params, class... Args>
  void notify(void (Observer::*event)(Params...), const Args&... args) const {
    for (Observer* observer : observers) (observer->*event)(args...);
  }
  void notify_collective(const Instruction& op, const Warp& warp, Mask lanes) const {
    for (Observer* observer : listeners[kCollective]) observer->on_collective(op, warp, lanes);
  }
};

/// Lanes of one warp that are at the same instruction. A warp starts as one group, which splits
/// where its lanes branch different ways, and groups merge where they meet again.
struct LaneGroup {
  /// A `yielded` group was polling memory, and runs again only when no other group is ready.
  // It fills a whole word, since a copy of the group would otherwise wait for a narrow store.
  // NOLINTNEXTLINE(performance-enum-size)
  enum class State : uint32_t { ready, yielded, at_collective, at_barrier };

  uint32_t pc = 0;
  Mask lanes = 0;
  State state = State::ready;
};

/// The asynchronous copies that `lanes` closed into one group, with `cp.async.commit_group`, at
/// `time`. A later wait names such groups by their age.
struct CopyGroup {
  Mask lanes;
  uint32_t time;
};

/// The update that an asynchronous copy still owes an mbarrier. The schedule decides when the copy
/// ends and the update is made.
struct PendingSignal {
  const Instruction* instruction;
  const Warp* warp;
  int lane;
  uint32_t barrier;
  uint32_t offset;  ///< Of the barrier in the block's shared memory.
  CompletedCopies copies;
  int64_t bytes;  ///< How many were copied. With 0, the signal is one arrival.
};

/// The state of one running warp: the registers and local memory of its 32 threads, and where in
/// the kernel each thread is.
struct Warp {
  Registers regs;
  LaunchContext* context = nullptr;
  Block* block = nullptr;
  int index = 0;
  Mask launched = 0;  ///< The lanes that have a thread.
  Mask live = 0;      ///< The lanes whose thread has not exited.
  bool started = false;
  bool polled = false;                    ///< It has polled memory in this turn.
  const Instruction* waits_at = nullptr;  ///< Set if its turn ended at an mbarrier.
  std::vector<LaneGroup> lane_groups;
  std::vector<CopyGroup> commits, bulk_commits, product_commits;  ///< Those not yet waited for.
  uint32_t product_time = 0;                                      ///< Of its latest `wgmma`.
  bool has_open_products = false;  ///< It has issued one since its latest commit.
  /// The lanes that have arrived at the cluster's barrier: in this phase, and in one that has ended
  /// and that they have not yet waited for.
  Mask in_cluster_phase = 0, past_cluster_phase = 0;
  int registers = 0;     ///< For each thread, as `setmaxnreg` has left it; 0 before that.
  uint32_t exit_pc = 0;  ///< Where its threads last exited.

  TrackedBytes local;

  /// The source line of the instruction at `pc`, and which thread this lane is.
  [[nodiscard]] Site site(uint32_t pc, int lane) const;
};

/// The state of one running thread block: its warps, its shared memory and its barriers.
struct Block {
  static constexpr size_t kBarriers = 16;

  int64_t number = 0;  ///< In launch order.
  Dim3 index{};        ///< In the grid.
  size_t slot = 0;     ///< Differs between blocks that run at the same time.
  std::vector<Warp> warps;
  TrackedBytes shared;
  std::array<int, kBarriers> arrived{};    ///< How many warps arrived without waiting.
  std::array<Mask, kBarriers> arrivers{};  ///< Which warps those are.
  std::vector<PendingSignal> signals;      ///< Those still to come, oldest first.
  uint64_t idle_rounds = 0;     ///< In a row, with every warp waiting and no mbarrier changed.
  std::vector<Block*> cluster;  ///< By rank. It holds this block too.
  uint32_t rank = 0;
};

/// The block in whose shared memory an access lies, if it is a shared one.
inline Block& owner_of(const Access& access) {
  return access.peer ? *access.peer : *access.warp.block;
}

/// The coordinates of the `number`th cell of `size`, with x running fastest.
inline Dim3 split_index(int64_t number, const Dim3& size) {
  if (number < size[0]) return {number, 0, 0};
  return {number % size[0], number / size[0] % size[1], number / size[0] / size[1]};
}

/// "block (1,0,0), thread (5,0,0)"
std::string describe_thread(const Launch& launch, int64_t block, int64_t thread);

/// Runs a warp until it ends, waits, or has gone round `loops` loops. Returns whether it ran at
/// all.
bool run_warp(Warp& warp, int loops = Schedule::kLongTurn);
/// Runs the collectives whose lanes have all come.
[[gnu::noinline]] void release_collectives(Warp& warp);
/// Lets threads past each barrier that is complete. Returns whether there was one.
bool release_barriers(Block& block);
/// Ends the phase of the barrier of `first`'s cluster, if it is complete. Returns whether it was.
bool end_cluster_phase(Block& first);
/// Ends the copies that the schedule picks, and signals their mbarriers. With `at_least_one`, one
/// ends whatever the schedule says.
void deliver_signals(Block& block, bool at_least_one);

}  // namespace kerncheck::ptx
