#pragma once

#include <cmath>
#include <initializer_list>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "core/numeric/float_format.hpp"
#include "core/util/error.hpp"
#include "ptx/decode/kernel_builder.hpp"
#include "ptx/exec/lanewise.hpp"

namespace kerncheck::ptx {

/// Turns one PTX statement into one or more Instructions. Each opcode has a decoding function,
/// which takes from the Decoder the modifiers and operands that it understands. Any that are left
/// over make the statement unsupported, so that nothing is ignored by accident.
class Decoder {
 public:
  /// A list of modifiers, without their dots.
  using Words = std::initializer_list<std::string_view>;

  Decoder(KernelBuilder& builder, const Statement& statement);
  void decode();

  [[nodiscard]] const std::string& opcode() const { return statement_.name; }
  [[nodiscard]] bool is_guarded() const { return statement_.guard.has_value(); }
  KernelBuilder& builder() { return builder_; }

  [[nodiscard]] bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  /// The position in `choices` of the modifier that is present.
  std::optional<size_t> take_one(Words choices);
  size_t require_one(Words choices);
  /// The first modifier that suits, for those whose order matters or that may come twice.
  std::optional<std::string_view> take_first(const std::function<bool(std::string_view)>& suits);
  /// Takes any of these, for modifiers that change nothing on a sequentially consistent machine.
  void ignore(Words modifiers);
  Type take_type();
  Space take_space();
  /// .rn, .rz, .rm or .rp, or with `suffix` "i" their integer forms.
  std::optional<Rounding> take_rounding(std::string_view suffix = "");

  [[nodiscard]] bool has_operand() const { return next_operand_ < statement_.operands.size(); }
  [[nodiscard]] const Operand& peek_operand() const;
  const Operand& next_operand();
  /// The members of the next operand if it is a vector or a pair, or else that operand alone.
  std::vector<Operand> next_group();

  // These adapt an operand to `type`, whatever the width of its register. They take operands in
  // turn, so two calls must not be separate arguments of one call, whose order is unspecified.
  Arg source(const Operand& operand, Type type);
  Arg source(Type type) { return source(next_operand(), type); }
  Arg destination(const Operand& operand, Type type);
  Arg destination(Type type) { return destination(next_operand(), type); }
  Arg temporary(Type type) { return builder_.new_register(type.bits); }
  Arg constant(uint64_t value, Type type) { return builder_.constant(value, type.bits); }

  /// Adds an instruction, which carries the statement's guard. The reference is valid until the
  /// next instruction is added.
  Instruction& emit(Handler run, const std::vector<Arg>& outputs, const std::vector<Arg>& inputs);
  /// As `emit`, for an op that only moves the bits of its first `data_inputs` inputs.
  Instruction& emit_move(Handler run, const std::vector<Arg>& outputs,
                         const std::vector<Arg>& inputs, size_t data_inputs = 1);
  /// The usual form: a destination and `count` sources, all of one type.
  Instruction& emit_uniform(Handler run, Type type, int count);
  /// Copies a value of `type`, extending or truncating it to the register `to`.
  void emit_resize(Arg to, Arg from, Type type);

 private:
  /// A result that must be copied into a wider register once the statement's instructions have run.
  struct Widening {
    Arg to, from;
    Type type;
  };

  KernelBuilder& builder_;
  const Statement& statement_;
  std::vector<std::string_view> modifiers_;
  size_t next_operand_ = 0;
  std::vector<Widening> widenings_;
};

/// The decoding function of each opcode.
using OpcodeTable = std::map<std::string_view, void (*)(Decoder&)>;

// One for each file in instructions/.
void add_integer_opcodes(OpcodeTable& table);
void add_bit_opcodes(OpcodeTable& table);
void add_float_opcodes(OpcodeTable& table);
void add_comparison_opcodes(OpcodeTable& table);
void add_conversion_opcodes(OpcodeTable& table);
void add_memory_opcodes(OpcodeTable& table);
void add_atomic_opcodes(OpcodeTable& table);
void add_collective_opcodes(OpcodeTable& table);
void add_control_opcodes(OpcodeTable& table);
void add_copy_opcodes(OpcodeTable& table);
void add_mbarrier_opcodes(OpcodeTable& table);
void add_matrix_opcodes(OpcodeTable& table);
void add_warpgroup_opcodes(OpcodeTable& table);
void add_tensor_map_opcodes(OpcodeTable& table);
void add_cluster_opcodes(OpcodeTable& table);

/// Calls `pick` with a value of the C++ integer type that `type` stands for.
template <class Pick>
Handler for_integer(Type type, Pick&& pick) {
  if (type.is_float()) throw Unsupported("it has no floating-point form");
  if (type.bits == 64) return type.is_signed() ? pick(int64_t{}) : pick(uint64_t{});
  if (type.bits == 32) return type.is_signed() ? pick(int32_t{}) : pick(uint32_t{});
  if (type.bits == 16) return type.is_signed() ? pick(int16_t{}) : pick(uint16_t{});
  throw Unsupported("it has no form this narrow");
}

/// As `for_integer`, for ops that need only the width of a lane.
template <class Pick>
Handler for_word(Type type, Pick&& pick) {
  return type.bits == 64 ? pick(uint64_t{}) : pick(uint32_t{});
}

/// Decodes the floating-point form of an opcode that also has an integer one.
void decode_float(Decoder& decoder, Type type);
/// Decodes a `cvt` to or from fp8, or one that packs integers. Returns false for any other.
bool decode_narrow_conversion(Decoder& decoder);
void decode_cluster_barrier(Decoder& decoder);
/// Emits `and`, `or` or `xor`, for 0, 1 or 2.
void emit_logic(Decoder& decoder, size_t which, Arg to, Arg a, Arg b);
void emit_select(Decoder& decoder, Arg to, Arg a, Arg b, Arg predicate);
/// Both put the lowest part first.
void emit_pack(Decoder& decoder, Arg to, const std::vector<Arg>& parts);
std::vector<Arg> emit_unpack(Decoder& decoder, Arg whole);
/// Emits a clamp of an f32 to [0, 1], with NaN going to 0.
void emit_saturate(Decoder& decoder, Arg to, Arg value);
/// Emits a flush of an f32's subnormals to zero, and returns the result.
Arg emit_flush(Decoder& decoder, Arg value);
/// Decodes a call of printf, malloc, free or a failed assertion. Returns false for any other.
bool decode_system_call(Decoder& decoder, const std::string& name,
                        const std::vector<Operand>& results, const std::vector<Operand>& arguments);
/// Emits an instruction that has no results, and acts on memory or on the state of its warp.
inline Instruction& emit_effect(Decoder& decoder, Handler run, auto variant,
                                const std::vector<Arg>& inputs) {
  Instruction& op = decoder.emit(run, {}, inputs);
  op.flow = Flow::effect;
  op.variant = static_cast<uint32_t>(variant);
  return op;
}
void emit_fence(Decoder& decoder, Fence kind);
/// Emits a comparison of two words, and returns the predicate.
Arg emit_equal(Decoder& decoder, Arg a, Arg b);

/// The format of a floating-point type, or of each half of a packed one.
inline const FloatFormat& format_of(Type type) {
  if (type.kind == Type::Kind::bfloat) return kBf16;
  if (type.is_half()) return kF16;
  return type.bits == 64 ? kF64 : kF32;
}

inline double flush_subnormal(double value, const FloatFormat& format) {
  return std::abs(value) < format.min_normal() ? std::copysign(0.0, value) : value;
}

}  // namespace kerncheck::ptx
