// Branches, calls, exits and traps.

#include <cstring>

#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {
namespace {

void trap(const Instruction& op, Warp& warp, Mask mask) {
  stop_by_trap(op, warp, first_lane(mask), "the kernel ran a trap instruction");
}

Instruction& emit_jump(Decoder& d, uint32_t label) {
  Instruction& op = d.emit(nullptr, {}, {});
  op.flow = Flow::branch;
  op.target = label;
  return op;
}

void decode_branch(Decoder& d) {
  d.take("uni");
  emit_jump(d, d.builder().label(d.next_operand().text));
}

void decode_exit(Decoder& d) {
  d.take("uni");
  if (const auto label = d.builder().return_label(); label && d.opcode() == "ret") {
    emit_jump(d, *label);
  } else {
    d.emit(nullptr, {}, {}).flow = Flow::exit;
  }
}

// What a call or a branch table expands to has guards of its own, so the statement's guard becomes
// a jump around it all. Returns the label to place afterwards.
uint32_t skip_unless_guard_holds(Decoder& d) {
  const uint32_t after = d.builder().new_label();
  if (d.is_guarded()) {
    Instruction& jump = emit_jump(d, after);
    jump.guard_negated = !jump.guard_negated;
  }
  return after;
}

void decode_branch_table(Decoder& d) {
  d.ignore({"idx", "uni"});
  const uint32_t after = skip_unless_guard_holds(d);
  const Arg index = d.source(kB32);
  for (uint64_t i = 0; const Operand& target : d.builder().branch_table(d.next_operand().text)) {
    const Arg chosen = emit_equal(d, index, d.constant(i++, kB32));
    Instruction& jump = emit_jump(d, d.builder().label(target.text));
    jump.guarded = true;
    jump.guard_negated = false;
    jump.guard = chosen;
  }
  d.emit(trap, {}, {}).flow = Flow::effect;
  d.builder().place(after);
}

bool has_shape_of(KernelBuilder& builder, const std::vector<Variable>& formals,
                  const std::vector<Operand>& given) {
  return std::ranges::equal(formals, given, [&](const Variable& formal, const Operand& actual) {
    const Symbol* symbol = builder.find_symbol(actual.text);
    return symbol && symbol->bytes == formal.bytes();
  });
}

// Every function that such a call could mean is inlined, behind a test of the pointer.
void call_through(Decoder& d, Arg pointer, const std::vector<Operand>& results,
                  const std::vector<Operand>& arguments) {
  KernelBuilder& builder = d.builder();
  const uint32_t after = skip_unless_guard_holds(d);
  const auto refuse = [&](std::string_view why) {
    builder.emit_unsupported(fmt::format("unsupported call through a pointer at {}: {}",
                                         builder.site().short_name(), why));
  };
  for (const auto& [name, callee] : builder.module().functions) {
    if (callee.is_entry || callee.body.empty() || !has_shape_of(builder, callee.results, results) ||
        !has_shape_of(builder, callee.parameters, arguments))
      continue;
    const Arg is_meant = emit_equal(d, pointer, d.constant(function_address(name), kB64));
    const uint32_t next = builder.new_label();
    Instruction& jump = emit_jump(d, next);
    jump.guarded = jump.guard_negated = true;
    jump.guard = is_meant;
    try {
      builder.inline_call(callee, results, arguments);
    } catch (const Unsupported& reason) {
      refuse(reason.what());
    }
    emit_jump(d, after).guarded = false;
    builder.place(next);
  }
  refuse("it points at no function of this module");
  builder.place(after);
}

void decode_call(Decoder& d) {
  d.take("uni");
  const auto list = [&] {
    const bool present = d.has_operand() && d.peek_operand().kind == Operand::Kind::list;
    return present ? d.next_operand().items : std::vector<Operand>{};
  };
  const std::vector<Operand> results = list();
  const Operand& named = d.next_operand();
  const std::vector<Operand> arguments = list();
  const Function* callee = d.builder().find_function(named.text);
  if (!callee) {
    if (d.builder().host() == Host::absent) throw Unsupported("it calls through a pointer");
    d.next_operand();  // The prototype.
    return call_through(d, d.source(named, kB64), results, arguments);
  }
  if (callee->body.empty() && decode_system_call(d, named.text, results, arguments)) return;
  if (callee->body.empty())
    throw Unsupported("{} is not defined in this file", demangle(named.text));
  const uint32_t after = skip_unless_guard_holds(d);
  d.builder().inline_call(*callee, results, arguments);
  d.builder().place(after);
}

}  // namespace

void add_control_opcodes(OpcodeTable& table) {
  table["bra"] = decode_branch;
  table["brx"] = decode_branch_table;
  table["call"] = decode_call;
  table["ret"] = table["exit"] = decode_exit;
  table["trap"] = table["brkpt"] = [](Decoder& d) { d.emit(trap, {}, {}).flow = Flow::effect; };
  table["nanosleep"] = [](Decoder& d) { d.source(d.take_type()); };
  table["setmaxnreg"] = [](Decoder& d) {
    d.ignore({"inc", "dec", "sync", "aligned"});
    emit_effect(d, nullptr, BarrierOp::registers, {d.source(d.take_type())}).flow = Flow::barrier;
  };
  table["griddepcontrol"] = [](Decoder& d) {
    if (d.require_one({"wait", "launch_dependents"}) == 1) {
      emit_effect(d, [](const Instruction&, Warp&, Mask) {}, 0, {}).launches_dependents = true;
      return;
    }
    emit_fence(d, Fence::grid);
    d.builder().kernel().code.back().waits_for_grid = true;
  };
}

}  // namespace kerncheck::ptx
