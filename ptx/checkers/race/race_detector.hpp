#pragma once

// How races are found.
//
// Time is a counter that goes up by one with each access that a warp makes. An access is
// identified by its *epoch*: that time, with the block, the actor (a warp, or one of its kinds of
// asynchronous copy) and the lanes that made it.
//
// Each thread has a *clock*, which says which epochs happen before the thread's next access.
// HappensBefore advances the clocks at barriers, fences, waits and flags polled in memory.
//
// Shared memory and writable global memory have *shadow* memory, which holds for each cell of a few
// bytes the epochs of the latest stores and of the loads since. A new access is compared with the
// shadow of the cells that it touches. If an epoch there conflicts with the access, and the
// thread's clock does not cover that epoch, the two race. This does not depend on the two having
// been run close together, so one schedule shows a race that a GPU would lose once in a million.
//
//   shadow of tile[5]              clock of the loading thread       verdict
//   store: time 40, warp 0         block barrier at time 52          ordered, since 40 <= 52
//   store: time 60, warp 0         block barrier at time 52          a race, unless another
//                                                                    entry of the clock covers it
//
// A race is an undefined value, and not yet a finding. Correct kernels race all the time: they load
// a tile's edge and discard it, or many threads store the same number. So the detector only marks
// the bytes that are loaded or stored as undefined, with the race as their Origin. The definedness
// checker reports the race if such a value decides a branch or an address, or reaches an output. A
// store that leaves the bytes as they were is not counted at all.
//
// That takes two runs when the load comes first. By the time the racing store runs, the loaded
// value has been used as if it were defined, and that cannot be taken back. So
// the first run only records the store, with its thread's clock, as a LaterStore. The device's
// memory is then rolled back, and the launch runs again on the same schedule, so that each access
// has the same time as before. In this second run each load looks ahead at the later stores to its
// bytes, and is marked if one of them is not ordered after it.
//
// Three shortcuts keep most accesses away from all that, and change no result. SharedPhase has one
// for shared memory, and OwnedCells one for global memory. The third keeps no history of loads from
// an allocation that the launch has not stored to. If a store then comes, the launch starts again.

#include <map>
#include <tuple>

#include "ptx/checkers/race/happens_before.hpp"
#include "ptx/checkers/race/race.hpp"
#include "ptx/checkers/race/shared_phase.hpp"
#include "ptx/checkers/race/sync_patterns.hpp"

namespace kerncheck::ptx {

/// Thrown at a store to an allocation whose loads were not recorded. The launch must be undone and
/// run again, and they then will be.
struct NeedsLoadHistory {};

/// Finds pairs of accesses that happens-before leaves unordered, and marks the bytes concerned as
/// undefined. It reports nothing itself. The top of this file explains the method.
class RaceDetector : public Observer {
 public:
  /// `happens_before` must observe the same launches.
  RaceDetector(const DecodedKernel& kernel, HappensBefore& happens_before)
      : happens_before_(happens_before), patterns_(kernel) {}

  /// Must be called before the first run of each launch.
  void begin();
  /// As `begin`, for another core's share of the launch that `leader` has been watching.
  void follow(const RaceDetector& leader);

  void on_launch(const LaunchContext& context) override;
  void on_barrier(const Block& block, std::span<const BarrierArrival> arrivals,
                  bool whole_block) override;
  void on_block_start(const Block& block) override;
  void on_access(const Access& access) override;

  /// Whether a store of the latest launch raced with a load that had already run.
  [[nodiscard]] bool needs_rerun() const { return !later_stores_.empty(); }
  /// Says that the next launch repeats the latest one, from the same memory.
  void prepare_rerun() { reruns_next_ = true; }
  /// Whether the latest launch outgrew what is kept of it, so that a race may have gone unseen.
  [[nodiscard]] bool has_overflowed() const { return has_overflowed_; }
  /// Whether one detector, had it seen this run and `parts - 1` others like it, would have needed
  /// no rerun and kept everything.
  [[nodiscard]] bool is_conclusive_in_parts(int parts) const;
  /// The latest store to any of `count` bytes of an allocation. Its time is 0 if there was none.
  [[nodiscard]] AccessRecord last_store(const Region& region, uint64_t offset, int count) const;
  /// See Race::describe. `race` is the number that an Origin of the latest launch holds.
  [[nodiscard]] Defect describe(uint32_t race) const { return races_[race].describe(*context_); }

 private:
  /// A store that races with an earlier load, kept from the first run for the second.
  struct LaterStore {
    AccessRecord store;
    uint32_t bytes;  // A bit for each byte of the chunk that it stores.
    bool is_strong;
    ThreadClock clock;
  };
  /// Names 16 aligned bytes: the region, the block if the memory is shared, and the offset over 16.
  using ChunkKey = std::tuple<uint32_t, uint32_t, uint64_t>;
  /// Whether the plain loads from an allocation go into its shadow.
  enum class LoadHistory : uint8_t { none_yet, skipped, kept };
  class AccessCheck;

  static constexpr size_t kMaxOlder = 1 << 22;

  [[nodiscard]] bool is_strong(const Access& access) const;
  void reset_shared(std::vector<ShadowMemory>& shadows) const;
  ShadowMemory& shadow_of(const Access& access);
  bool needs_history(const Access& access, bool is_strong);
  void on_watched_access(const Access& access);
  void on_global_access(const Access& access, bool is_strong);
  void on_shared_access(const Access& access, bool is_strong);
  [[gnu::noinline]] void enter_deferred_loads(const Block& block);
  [[gnu::noinline]] void check(const Access& access, Mask lanes, ShadowMemory& shadow,
                               bool is_strong);

  HappensBefore& happens_before_;
  SyncPatterns patterns_;
  const LaunchContext* context_ = nullptr;
  std::vector<ShadowMemory> global_;               // By region.
  std::vector<std::vector<ShadowMemory>> shared_;  // By slot, and then by region.
  size_t global_in_use_ = 0;            // Entries past these are left over from an earlier launch.
  std::vector<SharedPhase> phases_;     // By slot.
  std::vector<LoadHistory> histories_;  // By region.
  int restarts_ = 0;
  std::vector<AccessRecord> older_;
  std::vector<Race> races_;
  std::map<ChunkKey, std::vector<LaterStore>> later_stores_;
  size_t later_store_count_ = 0;
  RacyBytes racy_;
  bool is_rerun_ = false, reruns_next_ = false;
  bool has_overflowed_ = false;
};

}  // namespace kerncheck::ptx
