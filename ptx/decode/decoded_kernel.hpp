#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/results/finding.hpp"
#include "ptx/parse/module.hpp"

namespace kerncheck::ptx {

inline constexpr int kWarpSize = 32;

/// One bit for each lane of a warp.
using Mask = uint32_t;
/// One value for each lane of a warp.
template <class T>
using Lanes = std::array<T, kWarpSize>;

/// One 32-bit register for all the lanes of a warp, laid out for vector instructions. A 64-bit
/// register takes two rows.
struct alignas(64) Row {
  Lanes<uint32_t> lanes;
};

/// A decoded operand: which row of the registers, or of the constants, holds its lanes. A constant
/// is held as a row too, so that handlers treat both alike.
struct Arg {
  uint32_t row = 0;
  /// The row that tracks its undefined bits; 0 for a constant. This also tells registers apart,
  /// since those that are never live together may share a `row`.
  uint32_t shadow_row = 0;
  uint8_t bits = 32;
  bool is_constant =
      true;  ///< `row` is among the constants. So may that of a copy of a constant be.

  [[nodiscard]] bool is_wide() const { return bits == 64; }
  [[nodiscard]] bool is_register() const { return shadow_row != 0; }
};

struct Instruction;
struct Warp;
/// The function that carries out one instruction for the lanes of a mask.
using Handler = void (*)(const Instruction&, Warp&, Mask);

/// What an instruction does to the flow of a warp, which tells the executor how to dispatch it.
enum class Flow : uint8_t {
  compute,     ///< Registers to registers. `propagate` carries undefined bits along.
  effect,      ///< Touches memory or ends the launch, and tracks undefined bits itself.
  branch,      ///< To `target`.
  exit,        ///< Ends its threads.
  collective,  ///< Waits for the lanes named by its last input, and then acts as an effect.
  barrier,     ///< Inputs: number, thread count or zero, and a predicate to reduce.
};

/// What a block barrier does: wait, only arrive, or wait and reduce a predicate over its threads.
/// The last three have no number. They wait for the barrier of the cluster; for the four warps of a
/// warpgroup, to run the handler once, on the first of them; and for the block to have enough
/// registers to spare.
enum class BarrierOp : uint8_t { sync, arrive, count, all, any, cluster, warpgroup, registers };

inline constexpr int kWarpsPerGroup = 4;

/// The memory-ordering qualifiers of an instruction, such as .volatile, .release and .cta. The race
/// detector and the store buffer act on them.
struct MemoryOrder {
  bool strong = false;  ///< Volatile, relaxed or stronger: it never races with another such access.
  bool is_volatile = false;
  bool is_atomic = false;
  bool swaps = false;     ///< An exchange or a compare-and-swap, as takes a lock.
  bool releases = false;  ///< It orders its threads' earlier accesses, as a warp barrier does too.
  bool is_relaxed = false;    ///< It says that it neither releases nor acquires.
  bool block_only = false;    ///< Its scope is the block.
  bool cluster_only = false;  ///< Its scope is the cluster.
};

/// What an integer instruction computes, for those with which kernels work out offsets. The
/// OverflowTracker repeats them exactly.
struct IndexArithmetic {
  /// `resize` also stands for a plain copy, and `order` for a comparison, a minimum or a maximum.
  enum class Op : uint8_t {
    none,
    add,
    subtract,
    multiply,
    multiply_add,
    divide,
    remainder,
    shift_left,
    shift_right,
    bit_or,
    resize,
    select,
    order
  };

  Op op = Op::none;
  bool is_unsigned = false;  ///< It takes its operands as unsigned, and the result depends on that.
};

/// Instructions in a row that only compute, with no guard and no label among them. If all that they
/// read from before is defined, then so is every result, and they run with no check in between.
struct FusedRun {
  uint32_t length = 0;
  /// From this position on, DecodedKernel::fused_lists has the shadow rows that the run reads from
  /// before, those that it writes for later, and its `steps`: how far from its start each
  /// instruction
  /// lies that has something to do.
  uint32_t first = 0;
  uint16_t reads = 0, writes = 0, steps = 0;
};

/// One decoded instruction: the handler that runs it, its operands, and what checkers need to know
/// of it. One PTX statement may become several instructions.
struct Instruction {
  static constexpr size_t kMaxArgs = 9;
  static constexpr size_t kPatterns = 64;

  FusedRun fused;               ///< The run that starts here, if any.
  Handler propagate = nullptr;  ///< If null, an undefined input bit undefines the result.
  Handler inner = nullptr;      ///< For a handler that wraps another.
  Flow flow = Flow::compute;
  uint8_t inputs = 0;
  uint8_t outputs = 0;
  uint8_t data_inputs = 0;  ///< For an op that only moves bits: how many leading inputs it moves.
  bool guarded = false;
  bool guard_negated = false;
  bool polls = false;    ///< It reads memory that another thread may be about to change.
  bool aligned = false;  ///< All its threads must reach it at the same instruction.
  bool is_butterfly =
      false;  ///< A butterfly shuffle, which gives every lane the same terms to combine.
  bool is_fence = false;
  bool is_copy = false;   ///< It gives its result all the bits of its input.
  bool regroups = false;  ///< A `mov` that packs or unpacks.
  bool reads_clock = false;
  bool is_system_call = false;     ///< printf, malloc or free.
  bool stores_past_cache = false;  ///< A store with `.cg`.
  bool is_bulk_load = false;       ///< A bulk copy into shared memory.
  bool sets_up_mbarrier = false;
  bool waits_for_grid = false;       ///< `griddepcontrol.wait`
  bool launches_dependents = false;  ///< `griddepcontrol.launch_dependents`
  MemoryOrder order;
  IndexArithmetic arithmetic;
  Space space = Space::generic;
  uint32_t variant = 0;  ///< A number whose meaning the handler chooses.
  uint32_t target = 0;
  uint32_t pc = 0;
  uint64_t offset = 0;
  Arg guard;
  uint8_t pattern = 0;  ///< For an access: where the context keeps its LanePattern.
  Handler run = nullptr;
  std::array<Arg, kMaxArgs> in;
  std::array<Arg, kMaxArgs> out;
  Type type;
  Type source_type;
};

/// Whether an instruction that `on_compare` reports asks for equality or its opposite.
bool tests_equality(const Instruction& comparison);

/// Bytes of a variable's first value that hold the address of another symbol, or one byte of that
/// address. The Device fills them in once it has placed both variables.
struct Relocation {
  uint64_t offset;
  int bytes;
  size_t symbol;
  uint64_t addend;
  int shift;  ///< The bytes hold `(address + addend) >> shift`.
};

/// A variable in memory that a kernel names. Global and constant variables belong to the module,
/// and the Device places them. Shared, local and parameter variables belong to the kernel.
struct Symbol {
  std::string name;  ///< As in the source.
  std::string ptx_name;
  Space space = Space::global;
  uint32_t variable_id = 0;  ///< See Variable::id.
  uint64_t address = 0;      ///< Only for a variable of the kernel's own.
  int64_t bytes = 0;
  int64_t base_offset = 0;  ///< Within the shared memory, the local memory or the parameters.
  bool is_dynamic = false;  ///< Shared memory sized by the launch.
  bool read_only = false;
  std::vector<uint8_t> initial;
  std::vector<Relocation> relocations;

  [[nodiscard]] bool is_in_module() const {
    return space == Space::global || space == Space::constant;
  }
};

/// A constant operand that each launch fills with the address of a module variable.
struct AddressRead {
  Arg arg;
  size_t symbol;
  uint64_t addend;
};

/// A special register such as %tid.x, with the function that fills it when a warp starts.
struct SpecialRegister {
  Arg arg;
  void (*fill)(const Warp&, Lanes<uint32_t>&);
};

/// A constant operand that each launch fills from its parameters, so that `ld.param` needs no
/// memory access.
struct ParameterRead {
  Arg arg;
  size_t offset;
  int bytes;
};

/// A matrix operand of `mma` or `wmma`, which the registers of a warp's 32 lanes hold between them.
/// It says which element each lane holds where. The right operand of a product is held transposed.
struct Fragment {
  std::vector<Arg> registers;
  const FloatFormat* format = nullptr;  ///< Null for integers.
  int bits = 32;                        ///< That an element takes in a register or in memory.
  bool is_signed = false;
  int rows = 0, columns = 0;
  /// For each element of the registers and then each lane: its row-major position.
  std::vector<Lanes<uint16_t>> positions;
};

/// The operands of one `wgmma.mma_async`, whose `offset` is its position among those of the kernel.
struct WarpgroupProduct {
  /// Each is a position in DecodedKernel::fragments. A factor in shared memory has no registers.
  uint32_t sum, left, right;
  bool transposes_left = false, transposes_right = false;
  bool negates = false, saturates = false;
};

/// One kernel in the form that the executor runs: a flat list of instructions with every call
/// inlined, and the registers, constants and variables that they use. It holds no state of a
/// launch, and does not refer to the Module that it came from.
struct DecodedKernel {
  /// The rows from 1 up to here are for handlers' own use, eight 64-bit values in all.
  static constexpr uint32_t kFirstFreeRow = 17;

  uint64_t module_id = 0;  ///< See Module::id.
  std::vector<Instruction> code;
  std::vector<Site> sites;  ///< By pc.
  std::vector<Row> constants{2};
  uint32_t rows = kFirstFreeRow;  ///< How many shadow rows there are.
  uint32_t value_rows = 0;
  std::vector<uint32_t> fused_lists;  ///< See FusedRun.
  std::vector<Symbol> symbols;
  std::vector<SpecialRegister> specials;
  std::vector<ParameterRead> parameter_reads;
  std::vector<AddressRead> address_reads;
  std::vector<size_t> parameter_offsets;
  /// A matrix instruction has too many operands for its own lists. Its `variant` indexes these.
  std::vector<Fragment> fragments;
  std::vector<WarpgroupProduct> products;
  /// By pc: the real handler of an instruction that names a register of such a product.
  std::vector<Handler> watched_handlers;
  std::vector<size_t> shared_symbols;  ///< Their positions in `symbols`.
  std::optional<std::array<int64_t, 3>> required_cluster;
  bool is_from_mosaic = false;  ///< JAX's Mosaic GPU compiled it.
  bool has_bulk_loads = false;
  bool reaches_peers = false;  ///< It has a `mapa` or a multicast.
  size_t parameter_bytes = 0;
  int64_t shared_bytes = 0;  ///< All but the dynamic part.
  int64_t reserved_shared_bytes =
      0;  ///< The part of that which is the driver's, and counts against no limit.
  int64_t local_bytes = 0;
  /// Each instruction that could not be decoded, by name and line. Reaching one stops the launch.
  std::vector<std::string> unsupported;

  /// Whether it names a `__device__` variable, in which one launch may leave something for the
  /// next.
  [[nodiscard]] bool has_state() const;
  /// By pc: whether any instruction reads one of its results.
  [[nodiscard]] std::vector<bool> results_used() const;
  /// By pc: whether some path leads there from `start`.
  [[nodiscard]] std::vector<bool> reachable_from(uint32_t start) const;
};

inline constexpr size_t kMaxInstructions = 1 << 20;

/// Whether a host program is there to fill a module's variables. Without one, as under a target
/// file, a `__constant__` with no initialiser is unsupported, and so is a global above 64 MiB.
enum class Host : uint8_t { absent, present };

/// `is_library` tells which source files are not the user's, so that a finding in code inlined
/// from one points at the user's call. Throws InputError for PTX that is not well formed.
DecodedKernel decode_kernel(const Module& module, const Function& kernel,
                            const std::function<bool(const std::string&)>& is_library = {},
                            Host host = Host::absent);

/// What a pointer to a device function holds. It is no address of any memory.
uint64_t function_address(const std::string& name);

/// A kernel with no code, whose symbols are the module variable `name` and then those that its
/// first value points at. Throws InputError if the module has no such variable.
DecodedKernel decode_variable(const Module& module, const std::string& name);

}  // namespace kerncheck::ptx
