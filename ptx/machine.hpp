#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ptx/late_stores.hpp"
#include "ptx/launch.hpp"
#include "ptx/memory.hpp"
#include "ptx/observer.hpp"
#include "ptx/program.hpp"
#include "ptx/registers.hpp"
#include "ptx/schedule.hpp"

namespace kerncheck::ptx {

/// What all the blocks of a launch share.
struct Machine {
  const Program* program = nullptr;
  const Launch* launch = nullptr;
  Memory memory;
  std::vector<Row> constants;
  std::span<Observer* const> observers;
  std::vector<Registers> spare_registers;  ///< The last one freed is still in the cache.
  uint64_t steps = 0;                      ///< Instructions run, counted once for a whole warp.
  uint32_t time = 0;                       ///< Accesses made, counted in the same way.
  Schedule schedule;
  LateStores late_stores;
  std::vector<uint8_t> reached;  ///< By pc: whether any launch has run it.

  template <class... Params, class... Args>
  void notify(void (Observer::*event)(Params...), const Args&... args) const {
    for (Observer* observer : observers) (observer->*event)(args...);
  }
};

/// Lanes of one warp that are at the same instruction.
struct Strand {
  enum class State : uint8_t { ready, yielded, at_collective, at_barrier };

  uint32_t pc = 0;
  Mask lanes = 0;
  State state = State::ready;
};

/// A group of copies that `lanes` closed at `time`.
struct Commit {
  Mask lanes;
  uint32_t time;
};

/// What a copy will do to an mbarrier when it ends.
struct Signal {
  const Instruction* instruction;
  const Warp* warp;
  int lane;
  uint32_t barrier;
  uint32_t offset;  ///< Of the barrier in the block's shared memory.
  Copies copies;
  int64_t bytes;  ///< With none, each of the copies' lanes arrives.
};

struct Warp {
  Registers regs;
  Machine* machine = nullptr;
  Block* block = nullptr;
  int index = 0;
  Mask launched = 0;
  Mask live = 0;
  bool started = false;
  bool polled = false;                    ///< Since its turn began.
  const Instruction* waits_at = nullptr;  ///< Set if its turn ended at an mbarrier.
  std::vector<Strand> strands;
  std::vector<Commit> commits, bulk_commits;  ///< Those not yet waited for.

  Arena local;

  [[nodiscard]] Dim3 thread_index(int lane) const;
  /// The source line of the instruction at `pc`, and which thread this lane is.
  [[nodiscard]] Site site(uint32_t pc, int lane) const;
};

struct Block {
  static constexpr size_t kBarriers = 16;

  int64_t number = 0;  ///< In launch order.
  size_t slot = 0;     ///< Differs between blocks that run at the same time.
  std::vector<Warp> warps;
  Arena shared;
  std::array<int, kBarriers> arrived{};  ///< Warps that arrived without waiting.
  std::vector<Signal> signals;           ///< Those still to come, oldest first.
  uint64_t idle_rounds = 0;  ///< In a row, with every warp waiting and no mbarrier changed.
};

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
void release_collectives(Warp& warp);
/// Lets threads past each barrier that is complete. Returns whether there was one.
bool release_barriers(Block& block);
/// Ends the copies whose time has come, and with `at_least_one` does not let them all go on.
void deliver_signals(Block& block, bool at_least_one);

}  // namespace kerncheck::ptx
