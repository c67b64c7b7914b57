#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "ptx/exec/observer.hpp"

namespace kerncheck::ptx {

/// Stands for the threads of every warp in a block, though not for their copies.
inline constexpr uint32_t kAllWarps = 5 * kWarpSize;
/// Stands for actors too varied to name. Nothing is known to come after them.
inline constexpr uint32_t kAnyone = kAllWarps + 1;

constexpr bool is_threads(uint32_t actor) { return actor < kWarpSize || actor == kAllWarps; }

/// A point in the history of some threads: all the accesses that `lanes` of one actor of one block
/// made up to `time`. An actor is a warp, or a kind of copy that a warp issues; see `actor_of`. A
/// time of zero is before any access.
struct Epoch {
  uint32_t time = 0;
  uint32_t block = 0;
  uint32_t actor = 0;
  Mask lanes = 0;
};

/// Stands in a clock for a block's having acquired the tensor map at `address`, at `time` or later.
constexpr Epoch acquisition_of(uint64_t address, uint32_t block, uint32_t time) {
  return {time, block, static_cast<uint32_t>(address >> 6 ^ address >> 26) | 1U << 31, ~Mask{0}};
}

/// One instruction's access to one shadow cell: when it happened, and what a finding needs to name
/// it. With every bit zero it stands for no access.
///
///   | epoch: time, block, actor, lanes | pc | thread | block_only | older |
///   |              4 x 32              | 21 |   10   |     1      |  32   |   bits
struct AccessRecord {
  Epoch epoch;
  uint32_t pc : 21 = 0;
  uint32_t thread : 10 = 0;     ///< The first thread that made it, numbered within its block.
  uint32_t block_only : 1 = 0;  ///< The instruction's scope is its block.
  /// An earlier store to the cell that this store is not ordered after, as a position in the
  /// detector's list of such stores. Zero ends the chain.
  uint32_t older = 0;
};

/// What a thread may rely on about the accesses of an epoch. PTX has several strengths of ordering,
/// so a clock's entry holds a set of these bits, and not just a time.
enum Guarantee : uint16_t {
  kDone = 1,               ///< They have run, so a store can no longer change what they loaded.
  kSeen = 2,               ///< What they stored is visible.
  kProxiedShared = 4,      ///< A proxy fence has followed, so bulk copies see it in shared memory.
  kFencedInBlock = 8,      ///< A fence has followed, so a flag can pass it on within their block.
  kFenced = 16,            ///< A fence has followed, so a flag can pass it on to any block.
  kProxiedGlobal = 32,     ///< As kProxiedShared, for global memory.
  kLanded = 64,            ///< What they loaded has arrived, so not even a bulk copy can change it.
  kFencedInCluster = 128,  ///< As kFencedInBlock, within their cluster.
  kInitFenced = 256,       ///< The mbarriers that they set up are ready for use.
  kMapReleased = 512,      ///< A fence has released the tensor maps that they stored.
  kMapAcquired = 1024,     ///< Another has followed, so bulk copies see those maps.
};
using Guarantees = uint16_t;

/// A vector clock: the epochs of other actors that a thread is ordered after, each with its
/// guarantees. A launch has millions of threads and few of them ever synchronise directly, so it is
/// a short list and not an array. It is immutable, and cheap to copy.
class VectorClock {
 public:
  /// One epoch, and the Guarantee bits that hold for it.
  struct Entry {
    Epoch epoch;
    Guarantees guarantees;
  };

  VectorClock() = default;
  explicit VectorClock(std::vector<Entry> entries);

  [[nodiscard]] bool empty() const { return !entries_; }
  /// The lanes of `epoch` for which this clock has `guarantee`.
  [[nodiscard]] Mask known(const Epoch& epoch, Guarantee guarantee) const;
  /// The latest time up to which it has `guarantee` for an actor whose lanes all go together.
  [[nodiscard]] uint32_t latest(uint32_t block, uint32_t actor, Guarantee guarantee) const;

  [[nodiscard]] VectorClock joined(const VectorClock& other) const;
  /// A copy with each entry's guarantees replaced. An entry that is left with none is dropped.
  [[nodiscard]] VectorClock mapped(const std::function<Guarantees(const Entry&)>& guarantees) const;

 private:
  void adopt(std::vector<Entry> sorted);

  std::shared_ptr<const std::vector<Entry>> entries_;  // By block, and then the latest first.
};

}  // namespace kerncheck::ptx
