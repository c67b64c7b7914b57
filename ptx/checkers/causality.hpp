#pragma once

#include <map>
#include <unordered_map>

#include "ptx/checkers/clock.hpp"
#include "ptx/machine.hpp"

namespace kerncheck::ptx {

/// What happens before a thread's next access. The usual barriers need only three times.
struct Outlook {
  uint32_t block = 0;
  uint32_t warp = 0;
  uint32_t block_synced = 0;  ///< The latest barrier of the whole block.
  uint32_t warp_synced = 0;
  uint32_t warp_met = 0;  ///< The latest shuffle or the like, which orders only what was loaded.
  Clock clock;

  /// Whether every thread with this outlook comes after `past`.
  [[nodiscard]] bool is_behind_barrier(const Past& past) const {
    return past.time <= block_synced && past.block == block && is_threads(past.actor);
  }

  /// The lanes of `past` that come before `lane`, in the sense kDone or kSeen.
  [[nodiscard]] Mask before(int lane, const Past& past, Sense sense) const {
    if (is_behind_barrier(past)) return past.lanes;
    Mask lanes = 0;
    if (past.actor == warp && past.block == block) {
      lanes = past.time <= (sense == kDone ? warp_met : warp_synced) ? past.lanes
                                                                     : past.lanes & kLaneBits[lane];
    }
    return lanes == past.lanes || clock.empty() ? lanes : lanes | clock.known(past, sense);
  }
  [[nodiscard]] bool follows(int lane, const Past& past, Sense sense) const {
    return before(lane, past, sense) == past.lanes;
  }
};

/// Keeps the happens-before order of a launch.
class Causality : public Observer {
 public:
  /// Lanes of one warp that have the same outlook.
  struct Group {
    Mask lanes;
    Outlook outlook;
  };

  [[nodiscard]] const std::vector<Group>& groups(const Warp& warp) const {
    return blocks_[warp.block->slot].warps[warp.index];
  }

  /// A strong store or an atomic passes on what its threads have fenced.
  void release(const Access& access);
  /// A strong load takes that up. It needs no fence of its own, since much code that works has
  /// none.
  void acquire(const Access& access);
  /// Puts every access that the warp has made before its later ones.
  void keep_in_step(const Warp& warp);

  void on_launch(const Machine& machine) override;
  void on_block_start(const Block& block) override;
  void on_collective(const Instruction& op, const Warp& warp, Mask lanes) override;
  void on_barrier(const Block& block, std::span<const Arrival> arrivals, bool whole_block) override;
  void on_fence(const Warp& warp, Mask lanes, Fence fence) override;
  void on_wait(const Warp& warp, const Copies& copies) override;
  void on_arrive(const Warp& warp, Mask lanes, uint32_t barrier) override;
  void on_signal(const Block& block, const Copies& copies, uint32_t barrier) override;
  void on_phase_end(const Block& block, uint32_t barrier) override;
  void on_phase_seen(const Warp& warp, Mask lanes, uint32_t barrier) override;

 private:
  struct Barrier {
    Clock open, ended;
  };
  struct BlockState {
    std::vector<std::vector<Group>> warps;
    std::map<uint32_t, Barrier> barriers;
    std::unordered_map<uint64_t, Clock> flags;  // By shared address.
  };

  std::vector<Group>& groups_of(const Warp& warp) {
    return blocks_[warp.block->slot].warps[warp.index];
  }
  std::unordered_map<uint64_t, Clock>& flags_for(const Access& access);
  [[nodiscard]] Clock::Entry own(const Warp& warp, Mask lanes, uint8_t senses) const;
  /// All that any of these lanes knows, as one clock.
  [[nodiscard]] Clock pooled(const Warp& warp, Mask lanes, uint8_t own_senses) const;
  template <class Change>
  void change(const Warp& warp, Mask lanes, Change&& to_clock);
  void learn(const Warp& warp, Mask lanes, const Clock& news);

  const Machine* machine_ = nullptr;
  std::vector<BlockState> blocks_;  // By slot.
  std::unordered_map<uint64_t, Clock> flags_;
};

}  // namespace kerncheck::ptx
