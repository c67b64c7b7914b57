#pragma once

#include <map>
#include <unordered_map>

#include "ptx/checkers/race/loads_in_flight.hpp"
#include "ptx/checkers/race/vector_clock.hpp"
#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

/// Says which earlier accesses happen before a thread's next access. The usual barriers order a
/// whole block or a whole warp, so three times cover them, and most checks are one comparison. The
/// vector clock holds the rest: fences, flags, mbarriers, copies and partial barriers.
struct ThreadClock {
  uint32_t block = 0;
  uint32_t warp = 0;
  uint32_t block_synced = 0;  ///< The latest barrier of the whole block.
  uint32_t warp_synced = 0;   ///< The latest barrier of the whole warp.
  /// The latest shuffle or the like, which orders loads but does not make stores visible.
  uint32_t warp_converged = 0;
  VectorClock vector_clock;

  /// Whether a block barrier alone orders every thread with this clock after `epoch`.
  [[nodiscard]] bool follows_through_barrier(const Epoch& epoch) const {
    return epoch.time <= block_synced && epoch.block == block && is_threads(epoch.actor);
  }

  /// The lanes of `epoch` that happen before `lane`. `guarantee` is kDone, kLanded or kSeen.
  [[nodiscard]] Mask before(int lane, const Epoch& epoch, Guarantee guarantee) const {
    if (follows_through_barrier(epoch)) return epoch.lanes;
    Mask lanes = 0;
    if (epoch.actor == warp && epoch.block == block) {
      lanes = epoch.time <= (guarantee == kSeen ? warp_synced : warp_converged)
                  ? epoch.lanes
                  : epoch.lanes & kLaneBits[lane];
    }
    return lanes == epoch.lanes || vector_clock.empty()
               ? lanes
               : lanes | vector_clock.known(epoch, guarantee);
  }
  [[nodiscard]] bool follows(int lane, const Epoch& epoch, Guarantee guarantee) const {
    return before(lane, epoch, guarantee) == epoch.lanes;
  }
};

/// Keeps the happens-before order of a launch. It watches every barrier, fence, flag and wait, and
/// updates the ThreadClock of the threads concerned. The race detector reads those clocks.
class HappensBefore : public Observer {
 public:
  /// Lanes of one warp that have the same clock. Most warps are a single group.
  struct ClockGroup {
    Mask lanes;
    ThreadClock clock;
    VectorClock unacquired;  ///< What relaxed waits have seen, for a later fence to acquire.
  };

  explicit HappensBefore(const DecodedKernel& kernel) : loads_(kernel) {}

  [[nodiscard]] const std::vector<ClockGroup>& groups(const Warp& warp) const {
    return blocks_[warp.block->slot].warps[warp.index];
  }

  /// Whether every warp of the block takes part in a barrier, whose arguments are those of the
  /// event.
  static bool orders_whole_block(const Block& block, std::span<const BarrierArrival> arrivals,
                                 bool whole_block);

  /// For a strong store or an atomic: leaves at its address the accesses that its threads have
  /// fenced.
  [[gnu::noinline]] void release(const Access& access);
  /// For a strong load: orders its threads after what was released at its address. The load needs
  /// no fence of its own, since much code that works has none.
  [[gnu::noinline]] void acquire(const Access& access);
  /// Whether every thread of the access is ordered after some thread's `griddepcontrol.wait`.
  [[nodiscard]] bool follows_launch_ahead(const Access& access) const;
  /// For a plain load from shared memory.
  void note_load(const Access& access) { loads_.add(access); }
  /// Puts every access that the warp has made before its later ones.
  void keep_in_step(const Warp& warp);

  void on_launch(const LaunchContext& context) override;
  void on_block_start(const Block& block) override;
  void on_collective(const Instruction& op, const Warp& warp, Mask lanes) override;
  void on_barrier(const Block& block, std::span<const BarrierArrival> arrivals,
                  bool whole_block) override;
  void on_fence(const Warp& warp, Mask lanes, Fence fence) override;
  void on_map_acquired(const Warp& warp, Mask lanes, uint64_t address) override;
  void on_wait(const Warp& warp, const CompletedCopies& copies) override;
  void on_arrive(const Instruction& op, const Warp& warp, Mask lanes, const Block& owner,
                 uint32_t barrier) override;
  void on_signal(const Block& issuer, const CompletedCopies& copies, const Block& owner,
                 uint32_t barrier) override;
  void on_phase_end(const Block& owner, uint32_t barrier) override;
  void on_phase_seen(const Instruction& op, const Warp& warp, Mask lanes, const Block& owner,
                     uint32_t barrier) override;

 private:
  /// What has arrived at an mbarrier or a numbered barrier: so far, and when its last phase ended.
  struct Barrier {
    VectorClock open, ended;
  };
  /// The clocks of one running block's warps, barriers and shared-memory flags.
  struct BlockState {
    std::vector<std::vector<ClockGroup>> warps;
    std::map<uint32_t, Barrier> barriers;
    std::unordered_map<uint64_t, VectorClock> flags;  // By shared address.
  };

  std::vector<ClockGroup>& groups_of(const Warp& warp) {
    return blocks_[warp.block->slot].warps[warp.index];
  }
  std::unordered_map<uint64_t, VectorClock>& flags_for(const Access& access);
  [[nodiscard]] VectorClock::Entry own(const Warp& warp, Mask lanes, Guarantees guarantees) const;
  /// All that any of these lanes knows, as one clock.
  [[nodiscard]] VectorClock joined_clock(const Warp& warp, Mask lanes,
                                         Guarantees own_guarantees) const;
  template <class Change>
  void change(const Warp& warp, Mask lanes, Change&& to_clock);
  void merge_into(const Warp& warp, Mask lanes, const VectorClock& other_clock);

  void share_acquired(const Warp& warp);

  const LaunchContext* context_ = nullptr;
  LoadsInFlight loads_;
  std::vector<BlockState> blocks_;  // By slot.
  std::unordered_map<uint64_t, VectorClock> flags_;
};

}  // namespace kerncheck::ptx
