#include "ptx/decode/decoder.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace kerncheck::ptx {
namespace {

const OpcodeTable& opcodes() {
  static const OpcodeTable table = [] {
    OpcodeTable result;
    for (const auto add :
         {add_integer_opcodes, add_bit_opcodes, add_float_opcodes, add_comparison_opcodes,
          add_conversion_opcodes, add_memory_opcodes, add_atomic_opcodes, add_collective_opcodes,
          add_control_opcodes, add_copy_opcodes, add_mbarrier_opcodes, add_matrix_opcodes,
          add_warpgroup_opcodes, add_tensor_map_opcodes, add_cluster_opcodes}) {
      add(result);
    }
    return result;
  }();
  return table;
}

// The cast from the narrow source is the point: it is what extends or truncates.
template <class To, class Narrow, class From>
To resize(From value) {
  return static_cast<To>(static_cast<Narrow>(value));
}

template <class To, class From>
Handler resizer(Type type) {
  if (type.bits <= 8) {
    return type.is_signed() ? lanewise<resize<To, int8_t, From>>()
                            : lanewise<resize<To, uint8_t, From>>();
  }
  type.kind = type.is_signed() ? type.kind : Type::Kind::bits;
  return for_integer(type, []<class T>(T) { return lanewise<resize<To, T, From>>(); });
}

void read_clock(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) { warp.regs.set(op.out[0], lane, warp.context->steps); });
}

}  // namespace

Decoder::Decoder(KernelBuilder& builder, const Statement& statement)
    : builder_(builder),
      statement_(statement),
      modifiers_(statement.modifiers.begin(), statement.modifiers.end()) {}

void Decoder::decode() {
  const auto entry = opcodes().find(opcode());
  if (entry == opcodes().end()) throw Unsupported("the executor has no such opcode");
  entry->second(*this);
  if (!modifiers_.empty()) throw Unsupported("the modifier .{} is unknown", modifiers_[0]);
  if (has_operand()) throw Unsupported("it has more operands than any known form");
  for (const Widening& step : widenings_) emit_resize(step.to, step.from, step.type);
}

bool Decoder::has(std::string_view modifier) const {
  return std::ranges::count(modifiers_, modifier) != 0;
}

bool Decoder::take(std::string_view modifier) { return std::erase(modifiers_, modifier) != 0; }

std::optional<size_t> Decoder::take_one(Words choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (take(choices.begin()[i])) return i;
  }
  return std::nullopt;
}

size_t Decoder::require_one(Words choices) {
  const auto choice = take_one(choices);
  if (!choice) throw Unsupported("only the forms .{} are known", join(choices, " ."));
  return *choice;
}

void Decoder::ignore(Words modifiers) {
  for (const std::string_view modifier : modifiers) take(modifier);
}

std::optional<std::string_view> Decoder::take_first(
    const std::function<bool(std::string_view)>& suits) {
  const auto found = std::ranges::find_if(modifiers_, suits);
  if (found == modifiers_.end()) return std::nullopt;
  const std::string_view modifier = *found;
  modifiers_.erase(found);
  return modifier;
}

Type Decoder::take_type() {
  const auto name = take_first([](std::string_view word) { return parse_type(word).has_value(); });
  if (!name) throw Unsupported("its type is unknown");
  return *parse_type(*name);
}

Space Decoder::take_space() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto space = parse_space(modifier)) {
      take(modifier);
      return *space;
    }
  }
  return Space::generic;
}

std::optional<Rounding> Decoder::take_rounding(std::string_view suffix) {
  using enum Rounding;
  for (const auto& [name, mode] : {std::pair{"rn", nearest_even}, std::pair{"rz", toward_zero},
                                   std::pair{"rm", down}, std::pair{"rp", up}}) {
    if (take(name + std::string(suffix))) return mode;
  }
  return std::nullopt;
}

const Operand& Decoder::peek_operand() const {
  if (!has_operand()) throw InputError("an operand is missing");
  return statement_.operands[next_operand_];
}

const Operand& Decoder::next_operand() {
  const Operand& operand = peek_operand();
  ++next_operand_;
  return operand;
}

std::vector<Operand> Decoder::next_group() {
  const Operand& operand = next_operand();
  if (operand.kind != Operand::Kind::vector && operand.kind != Operand::Kind::pair)
    return builder_.elements_of(operand);
  if (operand.items.empty()) throw InputError("a vector is empty");
  return operand.items;
}

Arg Decoder::source(const Operand& operand, Type type) {
  using Kind = Operand::Kind;
  if ((operand.kind == Kind::vector || operand.kind == Kind::list) && operand.items.size() == 1) {
    return source(operand.items[0], type);
  }
  if (operand.kind == Kind::integer || operand.kind == Kind::single || operand.kind == Kind::real) {
    return constant(literal_bits(operand, type), type);
  }
  if (operand.kind != Kind::name) throw Unsupported("an operand has an unknown form");
  const std::string& name = operand.text;
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer") {
    Instruction& op = emit(read_clock, {temporary(type)}, {});
    op.reads_clock = true;
    return op.out[0];
  }
  if (const auto reg = builder_.find_register(name)) {
    if (operand.integer != 0) throw Unsupported("an offset is added to the register {}", name);
    if (!operand.negated && reg->bits == type.bits) return *reg;
    if (reg->bits < type.bits) throw InputError("{} is too narrow", name);
    const Arg adapted = temporary(type);
    if (operand.negated) {
      emit_logic(*this, 2, adapted, *reg, constant(1, kPred));
    } else {
      emit_resize(adapted, *reg, type);
    }
    return adapted;
  }
  if (const Symbol* symbol = builder_.find_symbol(name)) {
    return builder_.address_of(*symbol, operand.integer, type.bits);
  }
  if (builder_.find_function(name)) return constant(function_address(name), type);
  throw Unsupported("{} is neither declared nor a known special register", name);
}

Arg Decoder::destination(const Operand& operand, Type type) {
  if (operand.kind == Operand::Kind::vector && operand.items.size() == 1) {
    return destination(operand.items[0], type);
  }
  if (operand.kind != Operand::Kind::name) throw Unsupported("a result has an unknown form");
  if (operand.text == "_") return temporary(type);
  const auto reg = builder_.find_register(operand.text);
  if (!reg) throw Unsupported("{} is not a declared scalar register", operand.text);
  if (reg->bits == type.bits) return *reg;
  if (reg->bits < type.bits) throw InputError("{} is too narrow", operand.text);
  widenings_.push_back({*reg, temporary(type), type});
  return widenings_.back().from;
}

Instruction& Decoder::emit(Handler run, const std::vector<Arg>& outputs,
                           const std::vector<Arg>& inputs) {
  if (std::max(outputs.size(), inputs.size()) > Instruction::kMaxArgs) {
    throw Unsupported("it has too many operands");
  }
  std::optional<Arg> guard;
  if (statement_.guard) {
    guard = builder_.find_register(statement_.guard->text);
    if (!guard || guard->bits != 1) throw InputError("the guard is not a predicate");
  }
  Instruction& op = builder_.emit();
  op.run = run;
  op.inputs = static_cast<uint8_t>(inputs.size());
  op.outputs = static_cast<uint8_t>(outputs.size());
  std::ranges::copy(inputs, op.in.begin());
  std::ranges::copy(outputs, op.out.begin());
  op.guarded = guard.has_value();
  op.guard = guard.value_or(Arg{});
  op.guard_negated = statement_.guard && statement_.guard->negated;
  return op;
}

Instruction& Decoder::emit_move(Handler run, const std::vector<Arg>& outputs,
                                const std::vector<Arg>& inputs, size_t data_inputs) {
  Instruction& op = emit(run, outputs, inputs);
  op.propagate = propagate_moved;
  op.data_inputs = static_cast<uint8_t>(data_inputs);
  return op;
}

Instruction& Decoder::emit_uniform(Handler run, Type type, int count) {
  const Arg result = destination(type);
  std::vector<Arg> inputs(count);
  for (Arg& input : inputs) input = source(type);
  Instruction& op = emit(run, {result}, inputs);
  op.type = type;
  return op;
}

void Decoder::emit_resize(Arg to, Arg from, Type type) {
  const Handler run = for_word({.bits = to.bits}, [&]<class To>(To) {
    return from.is_wide() ? resizer<To, uint64_t>(type) : resizer<To, uint32_t>(type);
  });
  Instruction& op = emit_move(run, {to}, {from});
  op.is_copy = to.bits == from.bits && to.bits == type.bits;
  if (type.bits >= 32)
    op.arithmetic = {IndexArithmetic::Op::resize, type.bits < to.bits && !type.is_signed()};
}

}  // namespace kerncheck::ptx
