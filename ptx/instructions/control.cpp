#include <cstring>

#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {
namespace {

[[noreturn]] void stop(const Instruction& op, const Warp& warp, int lane, const std::string& why) {
  warp.machine->notify(&Observer::on_trap, op, warp, lane, why);
  throw Unsupported("{}", why);
}

void trap(const Instruction& op, Warp& warp, Mask mask) {
  stop(op, warp, first_lane(mask), "the kernel ran a trap instruction");
}

// Its input is the address of the call parameter that points at the asserted expression.
void fail_assertion(const Instruction& op, Warp& warp, Mask mask) {
  const int lane = first_lane(mask);
  const auto byte_at = [&](uint64_t address) -> uint8_t {
    Region* region = warp.machine->memory.region_at(address);
    const int64_t offset = region ? region->storage_offset(address) : -1;
    return offset < 0 ? 0 : arena_of(*region, warp).data[offset + lane_base(*region, warp, lane)];
  };
  uint64_t pointer = 0;
  for (int i = 0; i < 8; ++i)
    pointer |= uint64_t{byte_at(warp.regs.get(op.in[0], lane) + i)} << (8 * i);
  std::string text;
  while (text.size() < 200 && byte_at(pointer) != 0) text += static_cast<char>(byte_at(pointer++));
  stop(op, warp, lane, fmt::format("assertion failed: {}", text));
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

void decode_call(Decoder& d) {
  d.take("uni");
  const auto list = [&] {
    const bool present = d.has_operand() && d.peek_operand().kind == Operand::Kind::list;
    return present ? d.next_operand().items : std::vector<Operand>{};
  };
  const std::vector<Operand> results = list();
  const std::string& name = d.next_operand().text;
  const std::vector<Operand> arguments = list();
  const Function* callee = d.builder().find_function(name);
  if (!callee) throw Unsupported("it calls through a pointer");
  if (name == "__assertfail" && !arguments.empty()) {
    d.emit(fail_assertion, {}, {d.source(arguments[0], kB64)}).flow = Flow::effect;
  } else if (name != "vprintf") {  // Thousands of cases' printing would help no one.
    if (callee->body.empty()) throw Unsupported("{} is not defined in this file", demangle(name));
    const uint32_t after = skip_unless_guard_holds(d);
    d.builder().inline_call(*callee, results, arguments);
    d.builder().place(after);
  }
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
    d.source(d.take_type());
  };
  // A launch has no other grid to wait for.
  table["griddepcontrol"] = [](Decoder& d) { d.require_one({"wait", "launch_dependents"}); };
}

}  // namespace kerncheck::ptx
