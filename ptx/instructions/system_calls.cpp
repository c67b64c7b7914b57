// The functions that a GPU's driver gives to kernels: printf, malloc, free and failed assertions.
// Each instruction's inputs are the addresses of the call's parameters, and then that of its
// result.

#include <array>
#include <cstdio>

#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {
namespace {

constexpr size_t kMaxAssertionBytes = 200, kMaxTextBytes = 1 << 16;
// A GPU's own buffer holds less.
constexpr size_t kMaxPrintedBytes = 1 << 24;

// Memory as one thread sees it, with no checks. What is in no region reads as zero.
class ThreadMemory {
 public:
  ThreadMemory(Warp& warp, int lane) : warp_(warp), lane_(lane) {}

  [[nodiscard]] uint64_t read(uint64_t address, int bytes = 8) const {
    uint64_t value = 0;
    for (int i = 0; i < bytes; ++i) {
      visit(address + i, [&](TrackedBytes& memory, uint64_t offset) {
        value |= uint64_t{memory.data()[offset]} << (8 * i);
      });
    }
    return value;
  }
  [[nodiscard]] uint64_t parameter(Arg arg) const { return read(warp_.regs.get(arg, lane_)); }
  [[nodiscard]] std::string text(uint64_t address, size_t most) const {
    std::string text;
    for (; text.size() < most && read(address, 1) != 0; ++address)
      text += static_cast<char>(read(address, 1));
    return text;
  }
  void set_result(Arg arg, uint64_t value, int bytes) const {
    for (int i = 0; i < bytes; ++i) {
      visit(warp_.regs.get(arg, lane_) + i, [&](TrackedBytes& memory, uint64_t offset) {
        memory.data()[offset] = static_cast<uint8_t>(value >> (8 * i));
        memory.define(offset, 1);
      });
    }
  }

 private:
  template <class Visit>
  void visit(uint64_t address, Visit&& use) const {
    Region* region = warp_.context->memory.region_at(address);
    const int64_t offset = region ? region->storage_offset(address) : -1;
    if (offset < 0) return;
    TrackedBytes& memory = memory_of(*region, warp_);
    memory.materialize(offset, 1);
    use(memory, offset + lane_base(*region, warp_, lane_));
  }

  Warp& warp_;
  int lane_;
};

// Formats one call of printf, whose arguments lie in a buffer, each at its own alignment.
class Printer {
 public:
  Printer(const ThreadMemory& memory, uint64_t arguments) : memory_(memory), next_(arguments) {}

  std::string print(const std::string& format) {
    std::string text;
    for (size_t at = 0; at < format.size(); ++at) {
      const size_t end = format[at] == '%'
                             ? format.find_first_not_of("-+ #0123456789.*hlzjt", at + 1)
                             : std::string::npos;
      text += end == std::string::npos ? std::string(1, format[at])
                                       : convert(format.substr(at, end - at), format[end]);
      if (end != std::string::npos) at = end;
    }
    return text;
  }
  [[nodiscard]] int taken() const { return taken_; }

 private:
  uint64_t take(int bytes) {
    ++taken_;
    next_ = (next_ + bytes - 1) / bytes * bytes + bytes;
    return memory_.read(next_ - bytes, bytes);
  }

  std::string convert(const std::string& flags, char letter) {
    std::string spec;
    bool is_long = false;
    for (const char flag : flags) {
      const bool is_size = std::string_view("lzjt").find(flag) != std::string_view::npos;
      is_long |= is_size;
      if (!is_size)
        spec += flag == '*' ? std::to_string(static_cast<int32_t>(take(4))) : std::string(1, flag);
    }
    const auto formatted = [&](const std::string& ending, auto value) {
      std::array<char, 4096> buffer{};
      std::snprintf(buffer.data(), buffer.size(), (spec + ending).c_str(), value);
      return std::string(buffer.data());
    };
    const auto is_one_of = [&](std::string_view letters) {
      return letters.find(letter) != std::string_view::npos;
    };
    if (is_one_of("diouxX") && is_long) return formatted({'l', letter}, take(8));
    if (is_one_of("diouxXc")) return formatted({letter}, static_cast<uint32_t>(take(4)));
    if (is_one_of("eEfFgGaA")) return formatted({letter}, std::bit_cast<double>(take(8)));
    if (letter == 's') return formatted("s", memory_.text(take(8), kMaxTextBytes).c_str());
    if (letter == 'p') return fmt::format("{:#x}", take(8));
    return letter == '%' ? "%" : flags + letter;
  }

  const ThreadMemory& memory_;
  uint64_t next_;
  int taken_ = 0;
};

void call_printf(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    const ThreadMemory memory(warp, lane);
    Printer printer(memory, memory.parameter(op.in[1]));
    const std::string text = printer.print(memory.text(memory.parameter(op.in[0]), kMaxTextBytes));
    if (warp.context->printed.size() < kMaxPrintedBytes) warp.context->printed += text;
    memory.set_result(op.in[2], printer.taken(), 4);
  });
}

void call_malloc(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    const ThreadMemory memory(warp, lane);
    memory.set_result(op.in[1], warp.context->memory.allocate(memory.parameter(op.in[0])), 8);
  });
}

void call_free(const Instruction& op, Warp& warp, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    const uint64_t pointer = ThreadMemory(warp, lane).parameter(op.in[0]);
    if (pointer != 0 && !warp.context->memory.free(pointer))
      stop_by_trap(op, warp, lane,
                   "free is given a pointer that is freed already, or did not come from malloc");
  });
}

void fail_assertion(const Instruction& op, Warp& warp, Mask mask) {
  const ThreadMemory memory(warp, first_lane(mask));
  stop_by_trap(op, warp, first_lane(mask),
               "assertion failed: " + memory.text(memory.parameter(op.in[0]), kMaxAssertionBytes));
}

}  // namespace

void stop_by_trap(const Instruction& op, const Warp& warp, int lane, const std::string& why) {
  warp.context->notify(&Observer::on_trap, op, warp, lane, why);
  throw Unsupported("{}", why);
}

bool decode_system_call(Decoder& decoder, const std::string& name,
                        const std::vector<Operand>& results,
                        const std::vector<Operand>& arguments) {
  if (name == "__assertfail" && !arguments.empty()) {
    decoder.emit(fail_assertion, {}, {decoder.source(arguments[0], kB64)}).flow = Flow::effect;
    return true;
  }
  // The printing of thousands of cases would help no one.
  if (decoder.builder().host() == Host::absent) return name == "vprintf";
  const auto has_form = [&](std::string_view wanted, size_t takes, size_t gives) {
    return name == wanted && arguments.size() == takes && results.size() == gives;
  };
  Handler run = nullptr;
  if (has_form("vprintf", 2, 1)) run = call_printf;
  if (has_form("malloc", 1, 1)) run = call_malloc;
  if (has_form("free", 1, 0)) run = call_free;
  if (!run) return false;
  std::vector<Arg> inputs;
  for (const auto* list : {&arguments, &results}) {
    for (const Operand& parameter : *list) inputs.push_back(decoder.source(parameter, kB64));
  }
  Instruction& op = decoder.emit(run, {}, inputs);
  op.flow = Flow::effect;
  op.is_system_call = true;
  return true;
}

}  // namespace kerncheck::ptx
