#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "ptx/module.hpp"

namespace kerncheck::ptx {

inline constexpr int kWarpSize = 32;

/// One bit for each lane of a warp.
using Mask = uint32_t;
template <class T>
using Lanes = std::array<T, kWarpSize>;

/// 32 bits for each lane. A 64-bit register takes two rows.
struct alignas(64) Row {
  Lanes<uint32_t> lanes;
};

/// A decoded operand: a register, or a constant held as a row like any other.
struct Arg {
  uint32_t row = 0;
  uint32_t tag = 0;  ///< Indexes what is known of its definedness. Constants share tag 0.
  uint8_t bits = 32;
  bool is_constant = true;

  [[nodiscard]] bool is_wide() const { return bits == 64; }
};

struct Instruction;
struct Warp;
using Handler = void (*)(const Instruction&, Warp&, Mask);

enum class Flow : uint8_t {
  compute,     ///< Registers to registers. `spread` carries undefined bits along.
  effect,      ///< Touches memory or ends the launch, and tracks undefined bits itself.
  branch,      ///< To `target`.
  exit,        ///< Ends its threads.
  collective,  ///< Waits for the lanes named by its last input, and then acts as an effect.
  barrier,     ///< Inputs: number, thread count or zero, and a predicate to reduce.
};

enum class BarrierOp : uint8_t { sync, arrive, count, all, any };

/// What an instruction promises other threads.
struct Ordering {
  bool strong = false;  ///< Volatile, relaxed or more: it is meant to meet other threads' accesses.
  bool is_volatile = false;
  bool is_atomic = false;
  bool swaps = false;     ///< An exchange or a compare-and-swap, as takes a lock.
  bool releases = false;  ///< It orders its threads' earlier accesses, as a warp barrier does too.
  bool block_only = false;  ///< Its scope is the block.
};

struct Instruction {
  static constexpr size_t kMaxArgs = 9;

  Handler run = nullptr;
  Handler spread = nullptr;  ///< If null, any undefined input bit spoils the whole result.
  Handler inner = nullptr;   ///< For a handler that wraps another.
  Flow flow = Flow::compute;
  uint8_t inputs = 0;
  uint8_t outputs = 0;
  uint8_t data_inputs = 0;  ///< For an op that only moves bits: how many leading inputs it moves.
  bool guarded = false;
  bool guard_negated = false;
  bool polls = false;    ///< It reads memory that another thread may be about to change.
  bool aligned = false;  ///< All its threads must reach it at the same instruction.
  bool mirrors = false;  ///< A butterfly shuffle, which gives every lane the same terms to combine.
  Ordering order;
  Space space = Space::generic;
  uint32_t variant = 0;  ///< The handler's own.
  uint32_t target = 0;
  uint32_t pc = 0;
  uint64_t offset = 0;
  Arg guard;
  std::array<Arg, kMaxArgs> in;
  std::array<Arg, kMaxArgs> out;
  Type type;
  Type source_type;
};

/// Whether an instruction that `on_compare` reports asks for equality or its opposite.
bool tests_equality(const Instruction& comparison);

/// A variable in memory.
struct Symbol {
  std::string name;
  Space space = Space::global;
  uint64_t address = 0;
  int64_t bytes = 0;
  int64_t arena_offset = 0;  ///< Within a block's shared or a thread's local memory.
  bool is_dynamic = false;   ///< Shared memory sized by the launch.
  bool read_only = false;
  std::vector<uint8_t> initial;
};

/// A special register such as %tid.x, filled when a warp starts.
struct Special {
  Arg arg;
  void (*fill)(const Warp&, Lanes<uint32_t>&);
};

/// A constant that each launch fills from its parameters.
struct ParameterRead {
  Arg arg;
  size_t offset;
  int bytes;
};

/// A matrix that the lanes of a warp hold between them. The right operand of a product is held
/// transposed.
struct Fragment {
  std::vector<Arg> registers;
  const FloatFormat* format = nullptr;  ///< Null for integers.
  int bits = 32;                        ///< That an element takes in a register or in memory.
  bool is_signed = false;
  int rows = 0, columns = 0;
  /// For each element of the registers and then each lane: its row-major position.
  std::vector<Lanes<uint16_t>> positions;
};

/// One kernel, decoded, with every call inlined.
struct Program {
  /// The rows from 1 up to here are for handlers' own use, eight 64-bit values in all.
  static constexpr uint32_t kFirstFreeRow = 17;

  std::vector<Instruction> code;
  std::vector<Site> sites;  ///< By pc.
  std::vector<Row> constants{2};
  uint32_t rows = kFirstFreeRow;
  std::vector<Symbol> symbols;
  std::vector<Special> specials;
  std::vector<ParameterRead> parameter_reads;
  std::vector<size_t> parameter_offsets;
  /// A matrix instruction has too many operands for its own lists. Its `variant` indexes these.
  std::vector<Fragment> fragments;
  size_t parameter_bytes = 0;
  int64_t shared_bytes = 0;
  int64_t local_bytes = 0;
  /// Each instruction that could not be decoded, by name and line. Reaching one stops the launch.
  std::vector<std::string> unsupported;

  /// By pc: whether any instruction reads one of its results.
  [[nodiscard]] std::vector<bool> results_used() const;
};

inline constexpr size_t kMaxInstructions = 1 << 20;

/// `is_library` tells which source files are not the user's, so that a finding in code inlined
/// from one points at the user's call. Throws InputError for PTX that is not well formed.
Program load_program(const Module& module, const Function& kernel,
                     const std::function<bool(const std::string&)>& is_library = {});

}  // namespace kerncheck::ptx
