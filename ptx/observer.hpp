#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ptx/memory.hpp"

namespace kerncheck::ptx {

struct Block;
struct Machine;

/// What carries out a warp's accesses: its threads, or copies that go on after their instruction.
enum class Stream : uint8_t { threads, copies, bulk_reads, bulk_writes };

/// Tells the actors of a block apart. A bulk copy that signals an mbarrier has that one's address.
constexpr uint32_t actor_of(int warp, Stream stream = Stream::threads) {
  return static_cast<uint32_t>(stream) * kWarpSize + warp;
}

/// Up to 16 bytes for each lane, on their way from or to memory.
struct Parcel {
  static constexpr int kBytes = 16;

  Lanes<std::array<uint8_t, kBytes>> data{}, undefined{};
  Lanes<Origin> origins;
};

/// Bytes whose value depends on who wins a race.
struct Taint {
  Mask lanes = 0;
  Lanes<uint32_t> bytes;  ///< A bit for each.
  Lanes<uint32_t> races;
};

/// The lanes of one instruction that reach into one region. Sent before any byte moves.
struct Access {
  enum class Kind : uint8_t { load, store, atomic };

  const Instruction& instruction;
  const Warp& warp;
  Kind kind;
  int bytes;
  const Lanes<uint64_t>& addresses;
  Region* region = nullptr;  ///< Null if the addresses belong to none.
  Mask lanes = 0;
  Mask inside = 0;          ///< Lanes within one run of the region's elements.
  Mask outside = 0;         ///< Lanes that leave its span. The others touch a gap, or two runs.
  Lanes<uint32_t> offsets;  ///< Into its storage for lanes inside; 0 for the others.

  int alignment = 0;  ///< That the hardware requires.
  uint32_t actor = 0;
  int issuer = -1;  ///< A bulk copy comes from this lane, and its lanes are only its pieces.
  const Parcel* parcel = nullptr;  ///< What is stored, unless it is in the instruction's inputs.
  /// An observer may set it, and these bytes are then loaded or stored as undefined.
  mutable const Taint* taint = nullptr;

  [[nodiscard]] int thread_lane(int lane) const { return issuer < 0 ? lane : issuer; }
  [[nodiscard]] Mask tainted() const { return taint ? taint->lanes : 0; }
  [[nodiscard]] uint8_t stored_byte(int lane, int byte) const;
};

enum class Fence : uint8_t { block, gpu, async_proxy };

/// Copies that have ended: all that `lanes` of `actor` began up to `time`.
struct Copies {
  uint32_t actor;
  Mask lanes;
  uint32_t time;
};

/// Lanes that wait at one barrier instruction.
struct Arrival {
  const Warp* warp;
  const Instruction* instruction;
  Mask lanes;
};

/// Thrown by an observer to end the launch.
struct Halt {
  Defect defect;
};

/// The executor judges nothing. It tells its observers what happens, and they do.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void on_launch(const Machine&) {}
  virtual void on_block_start(const Block&) {}
  virtual void on_access(const Access&) {}
  virtual void on_compare(const Instruction&, const Warp&, Mask /*lanes*/, Mask /*held*/) {}
  virtual void on_branch(const Instruction&, Mask /*taken*/, Mask /*not_taken*/) {}
  /// An undefined value decides `use`: an address, a branch or the like.
  virtual void on_undefined(const Instruction&, const Warp&, int /*lane*/, Origin,
                            std::string_view /*use*/) {}
  /// These lanes pass a shuffle, vote or warp barrier together.
  virtual void on_collective(const Instruction&, const Warp&, Mask /*lanes*/) {}
  virtual void on_barrier(const Block&, std::span<const Arrival>, bool /*whole_block*/) {}
  virtual void on_fence(const Warp&, Mask /*lanes*/, Fence) {}
  /// A thread has waited for its own copies.
  virtual void on_wait(const Warp&, const Copies&) {}

  // `barrier` is an mbarrier's address, or for the first of these a block barrier's number.
  virtual void on_arrive(const Warp&, Mask /*lanes*/, uint32_t /*barrier*/) {}
  virtual void on_signal(const Block&, const Copies&, uint32_t /*barrier*/) {}
  virtual void on_phase_end(const Block&, uint32_t /*barrier*/) {}
  virtual void on_phase_seen(const Warp&, Mask /*lanes*/, uint32_t /*barrier*/) {}

  // The launch cannot go on after any of the next four.
  /// An asynchronous instruction has an operand or a state that the ISA rules out.
  virtual void on_misuse(const Instruction&, const Warp&, int /*lane*/,
                         const std::string& /*why*/) {}
  virtual void on_deadlock(const Block&) {}
  virtual void on_stall(const Block&, uint64_t /*steps*/) {}
  virtual void on_trap(const Instruction&, const Warp&, int /*lane*/, const std::string& /*why*/) {}

  virtual void on_finish(const Machine&) {}
};

}  // namespace kerncheck::ptx
