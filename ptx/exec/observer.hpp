#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "ptx/device/allocation.hpp"
#include "ptx/exec/registers.hpp"

namespace kerncheck::ptx {

struct Block;
struct LaunchContext;

/// What carries out a warp's accesses: its threads, one kind of asynchronous copy, or its `wgmma`
/// products. All but the first go on after their instruction, and are ordered only by a wait.
enum class Agent : uint8_t { threads, copies, bulk_reads, bulk_writes, products };

/// The number of an actor: one agent of one warp. The race detector orders accesses by actor. A
/// bulk copy that signals an mbarrier uses the mbarrier's address as its number instead.
constexpr uint32_t actor_of(int warp, Agent agent = Agent::threads) {
  // The warps of a warpgroup make each product together.
  return static_cast<uint32_t>(agent) * kWarpSize +
         (agent == Agent::products ? warp / kWarpsPerGroup : warp);
}

constexpr bool is_products(uint32_t actor) {
  return actor / kWarpSize == static_cast<uint32_t>(Agent::products);
}

/// Up to 16 bytes for each lane, with their definedness, on their way from or to memory. Copies,
/// matrix moves and mbarriers use it, since their bytes do not sit in one register of the lane.
struct Payload {
  static constexpr int kBytes = 16;

  Lanes<std::array<uint8_t, kBytes>> data{}, undefined{};
  Lanes<Origin> origins;
  Mask undefined_lanes = 0;  ///< No other lane has an undefined bit.
};

/// The bytes of one Access whose value depends on who wins a race. The race detector fills it in,
/// and the executor then loads or stores those bytes as undefined.
struct RacyBytes {
  Mask lanes = 0;
  Lanes<uint32_t> bytes;  ///< A bit for each byte of the lane.
  Lanes<uint32_t> races;  ///< The number of the lane's race.
};

/// A load, store or atomic by those lanes of one instruction whose addresses fall in one region.
/// Observers see it before any byte moves.
struct Access {
  /// An atomic both loads and stores.
  enum class Kind : uint8_t { load, store, atomic };

  static constexpr uint32_t kLanesPerGroup = 8;

  using LaneBytes = std::array<uint8_t, Storage::kMaxLaneBytes>;

  const Instruction& instruction;
  const Warp& warp;
  Kind kind;
  int bytes;
  /// If null, each lane's address is its offset plus `address_of_storage`.
  const Lanes<uint64_t>* addresses = nullptr;
  uint64_t address_of_storage = 0;
  Region* region = nullptr;  ///< Null if the addresses belong to none.
  Mask lanes = 0;
  Mask inside = 0;   ///< Lanes within one run of the region's elements.
  Mask outside = 0;  ///< Lanes that leave its span. The others touch a gap, or two runs.
  /// Where the bytes of each lane inside are stored, from `base` on. The other lanes have offsets
  /// that are safe to load from.
  alignas(32) Lanes<uint32_t> offsets;
  // These sum the lanes up, so that most accesses are checked without a look at each lane.
  uint32_t lowest = 0, end = 0;  ///< The bytes of the lanes inside lie between these two offsets.
  uint32_t spacing = 0;          ///< The distances between those lanes' offsets, or-ed together.
  uint32_t address_bits = 0;     ///< The low halves of the lanes' addresses, or-ed together.
  /// Unless it is 0, accesses with the same number have the same lanes at the same distances.
  uint64_t pattern = 0;
  bool is_coalesced = false;  ///< All 32 lanes are inside, each right after the one before.
  /// The distance from each lane to the next within every group of kLanesPerGroup, if all 32 lanes
  /// are inside and that distance is always the same. Otherwise it is negative.
  int32_t group_stride = -1;
  uint64_t base = 0;  ///< The start of a segment; see Region::kSegmentBits.

  int alignment = 0;  ///< What the hardware requires of each address.
  uint32_t actor = 0;
  int issuer = -1;  ///< A bulk copy comes from this lane, and its lanes are only its pieces.
  const Payload* payload = nullptr;  ///< What is stored, unless it is in the instruction's inputs.
  Block* peer = nullptr;             ///< Set if the bytes are in another block's shared memory.
  bool is_of_tensor_map = false;     ///< A bulk copy reads the map that describes it.
  /// The race detector sets it if the launch ahead may still be running. See Launch::starts_early.
  mutable bool is_early = false;
  /// An observer may set it, and these bytes are then loaded or stored as undefined.
  mutable const RacyBytes* racy = nullptr;

  Access(const Instruction& op, const Warp& by, Kind what, int size)
      : instruction(op), warp(by), kind(what), bytes(size) {}

  [[nodiscard]] uint64_t address(int lane) const {
    return addresses ? (*addresses)[lane] : address_of_storage + offsets[lane];
  }

  [[nodiscard]] int thread_lane(int lane) const { return issuer < 0 ? lane : issuer; }
  [[nodiscard]] uint64_t offset(int lane) const { return base + offsets[lane]; }
  [[nodiscard]] Mask racy_lanes() const { return racy ? racy->lanes : 0; }
  [[nodiscard]] LaneBytes stored_bytes(int lane) const;
  /// A quick test that two lanes store the same bytes. It may say no in vain.
  [[nodiscard]] bool stores_alike(int lane, int other) const;

  /// Calls `visit(offset, count)` for ranges of an allocation's storage that together are exactly
  /// the bytes accessed. None is longer than a page.
  template <class Visit>
  void for_each_range(Visit&& visit) const {
    if (is_coalesced) return visit(base + lowest, end - lowest);
    uint64_t start = 0, count = 0;
    for_each_lane(inside, [&](int lane) {
      if (count != 0 && offset(lane) != start + count) visit(start, std::exchange(count, 0));
      if (count == 0) start = offset(lane);
      count += bytes;
    });
    if (count != 0) visit(start, count);
    for_each_lane(lanes & ~inside, [&](int lane) {
      for (int byte = 0; byte < bytes; ++byte) {
        if (const int64_t at = region->storage_offset(address(lane) + byte); at >= 0) visit(at, 1);
      }
    });
  }
};

/// One effect of a fence instruction, which may have several.
enum class Fence : uint8_t {
  acquire,        ///< Later accesses follow what an earlier relaxed wait saw.
  block,          ///< Earlier accesses are released to the block.
  cluster,        ///< Earlier accesses are released to the cluster.
  gpu,            ///< Earlier accesses are released to every block.
  shared_proxy,   ///< Bulk copies see earlier accesses to shared memory.
  global_proxy,   ///< Bulk copies see earlier accesses to global memory.
  mbarrier_init,  ///< Earlier set-ups of mbarriers are released to the cluster.
  map_release,    ///< Earlier stores to tensor maps are released.
  products,       ///< Later `wgmma` products follow earlier accesses to their registers.
  grid,           ///< Later accesses follow all those of the launch ahead.
};

/// Asynchronous copies that have ended: all that `lanes` of `actor` began up to `time`.
struct CompletedCopies {
  uint32_t actor;
  Mask lanes;
  uint32_t time;
};

/// Stands for the barrier of a cluster, among the barriers of its first block.
inline constexpr uint32_t kClusterBarrier = 16;

/// Lanes of one warp that wait at one block barrier instruction.
struct BarrierArrival {
  const Warp* warp;
  const Instruction* instruction;
  Mask lanes;
};

/// Thrown by an observer to end the launch with a defect.
struct StopLaunch {
  Defect defect;
};

/// The events that come with single instructions. An observer that does not override one of them is
/// soon no longer told of it.
enum FrequentEvent : uint8_t { kAccess, kCompare, kBranch, kCollective, kFrequentEvents };

/// The interface through which the executor reports each event of a launch. The executor judges
/// nothing itself; each checker is an Observer that overrides the events it cares about.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void on_launch(const LaunchContext&) {}
  virtual void on_block_start(const Block&) {}
  virtual void on_block_end(const Block&) {}
  virtual void on_access(const Access&) { ignores_[kAccess] = true; }
  virtual void on_compare(const Instruction&, const Warp&, Mask /*lanes*/, Mask /*held*/) {
    ignores_[kCompare] = true;
  }
  virtual void on_branch(const Instruction&, Mask /*taken*/, Mask /*not_taken*/) {
    ignores_[kBranch] = true;
  }
  /// An undefined value decides `use`: an address, a branch or the like.
  virtual void on_undefined(const Instruction&, const Warp&, int /*lane*/, Origin,
                            std::string_view /*use*/) {}
  /// These lanes pass a shuffle, vote or warp barrier together.
  virtual void on_collective(const Instruction&, const Warp&, Mask /*lanes*/) {
    ignores_[kCollective] = true;
  }
  virtual void on_barrier(const Block&, std::span<const BarrierArrival>, bool /*whole_block*/) {}
  virtual void on_fence(const Warp&, Mask /*lanes*/, Fence) {}
  /// Later bulk copies see what has been released of the tensor map at `address`.
  virtual void on_map_acquired(const Warp&, Mask /*lanes*/, uint64_t /*address*/) {}
  /// A thread has waited for its own copies.
  virtual void on_wait(const Warp&, const CompletedCopies&) {}

  /// A warp has issued its part of a `wgmma.mma_async`.
  virtual void on_product(const Instruction&, const Warp&) {}
  /// Another instruction is about to use a register of such a product, or a copy of one.
  virtual void on_product_register(const Instruction&, const Warp&, Mask /*lanes*/) {}

  // `barrier` is an mbarrier's address in the block `owner`, a block barrier's number, or
  // kClusterBarrier.
  virtual void on_arrive(const Instruction&, const Warp&, Mask /*lanes*/, const Block& /*owner*/,
                         uint32_t /*barrier*/) {}
  virtual void on_signal(const Block& /*issuer*/, const CompletedCopies&, const Block& /*owner*/,
                         uint32_t /*barrier*/) {}
  /// An mbarrier is told to expect `bytes` more, or if that is negative, they have come.
  virtual void on_transaction(const Instruction&, int64_t /*bytes*/, const Block& /*owner*/,
                              uint32_t /*barrier*/) {}
  virtual void on_phase_end(const Block& /*owner*/, uint32_t /*barrier*/) {}
  virtual void on_phase_seen(const Instruction&, const Warp&, Mask /*lanes*/,
                             const Block& /*owner*/, uint32_t /*barrier*/) {}

  // The launch cannot go on after any of the next four.
  /// An asynchronous instruction has an operand or a state that the ISA rules out.
  virtual void on_misuse(const Instruction&, const Warp&, int /*lane*/,
                         const std::string& /*why*/) {}
  virtual void on_deadlock(const Block&) {}
  virtual void on_stall(const Block&, uint64_t /*steps*/) {}
  virtual void on_trap(const Instruction&, const Warp&, int /*lane*/, const std::string& /*why*/) {}

  virtual void on_finish(const LaunchContext&) {}

  [[nodiscard]] bool ignores(size_t event) const { return ignores_[event]; }

 private:
  std::array<bool, kFrequentEvents> ignores_{};
};

}  // namespace kerncheck::ptx
