#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ptx/memory.hpp"

namespace kerncheck::ptx {

struct Block;
struct Machine;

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

  // The launch cannot go on after any of the next three.
  virtual void on_deadlock(const Block&) {}
  virtual void on_stall(const Block&, uint64_t /*steps*/) {}
  virtual void on_trap(const Instruction&, const Warp&, int /*lane*/, const std::string& /*why*/) {}

  virtual void on_finish(const Machine&) {}
};

}  // namespace kerncheck::ptx
