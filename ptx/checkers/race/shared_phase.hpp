#pragma once

#include <vector>

#include "ptx/checkers/race/happens_before.hpp"

namespace kerncheck::ptx {

/// A rough record of what a block has done in its shared memory since its last barrier. An access
/// is *settled* once a barrier of the whole block has put it before all that is still to come.
///
/// Most kernels fill a tile, pass a barrier, and then load from the tile many times. Such a load
/// meets no unsettled store, and so needs no check. Nor does it go into the shadow memory: it waits
/// in a list, which the next barrier empties. Only a store that may meet it has the list entered.
///
/// A block's barrier does not hold its peers back, so in a cluster nothing counts as settled.
class SharedPhase {
 public:
  /// A load that is not yet in the shadow memory.
  struct DeferredLoad {
    uint32_t shape;  ///< Its position in `shapes`.
    uint32_t lowest;
    Epoch epoch;
    uint32_t warp_converged;
    uint32_t region;
    int bytes;
  };

  void start(const Block& block);
  /// `clock` is that of every thread, after a barrier of the whole block.
  void settle(const ThreadClock& clock);
  /// `epoch` has the lanes whose threads made the access.
  void add(const Access& access, const Epoch& epoch) {
    (access.kind == Access::Kind::load ? loaded_ : stored_).insert(span_of(access));
    if (!is_threads(epoch.actor)) add_copy(access, epoch);
  }

  // Both go by the span from an access's first byte to its last, and so may say yes in vain.
  [[nodiscard]] bool may_meet_store(const Access& access) const {
    return stored_.has_any(span_of(access));
  }
  [[nodiscard]] bool may_meet_load(const Access& access) const {
    return loaded_.has_any(span_of(access));
  }
  /// Every access up to this time is settled.
  [[nodiscard]] uint32_t settled_until() const { return settled_until_; }

  /// The time at which the block began. The shadow may hold earlier blocks' accesses up to then.
  [[nodiscard]] uint32_t started_at() const { return started_at_; }

  void defer(const Access& load, const Epoch& epoch, uint32_t warp_converged);
  void drop_deferred();

  std::vector<DeferredLoad> deferred;
  std::vector<Lanes<uint32_t>>
      shapes;  ///< Each lane's distance from the lowest. Many loads share one.

 private:
  using Span = Granules::Span;

  /// An access by an asynchronous copy, which a barrier settles only if it has been waited for.
  struct Copy {
    Span span;
    Epoch epoch;
    bool stores;
  };

  static Span span_of(const Access& access) { return Granules::span_of(access.lowest, access.end); }

  void add_copy(const Access& access, const Epoch& epoch);

  size_t bytes_ = 0;
  Granules stored_, loaded_;
  std::vector<Copy> copies_;
  std::array<std::pair<uint64_t, uint32_t>, 8> recent_shapes_{};  // With their Access::pattern.
  bool has_lost_copies_ = false;
  uint32_t settled_until_ = 0, started_at_ = 0;
};

}  // namespace kerncheck::ptx
