// The part of Builder that gives registers, constants and variables their places.

#include <cxxabi.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "core/error.hpp"
#include "core/float_format.hpp"
#include "ptx/builder.hpp"
#include "ptx/memory.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int64_t kMaxGlobalBytes = int64_t{1} << 26;

// "kernel(float*)::tile" is the user's "tile".
std::string source_name(const std::string& name) {
  if (name.starts_with("__local_depot")) return "a thread's local arrays";
  const std::string full = demangle(name);
  const size_t colon = full.rfind("::");
  return colon == std::string::npos ? full : full.substr(colon + 2);
}

}  // namespace

std::string demangle(const std::string& name) {
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : name;
}

uint64_t literal_bits(const Operand& literal, Type type) {
  if (literal.kind == Operand::Kind::single && type.is_float() && type.bits == 64) {
    return kF64.encode(kF32.decode(literal.integer));
  }
  if (literal.kind == Operand::Kind::real && type.bits != 64) {
    if (type.bits != 32 || type.packed) throw Unsupported("a decimal constant for a 16-bit type");
    return kF32.encode(kF64.decode(literal.integer));
  }
  if (literal.kind == Operand::Kind::integer && type.is_float() && !type.is_half()) {
    const auto value = static_cast<double>(static_cast<int64_t>(literal.integer));
    return (type.bits == 64 ? kF64 : kF32).encode(value);
  }
  return type == kPred ? static_cast<uint64_t>(literal.integer != 0) : literal.integer;
}

Arg Builder::new_register(int bits) {
  const uint32_t row = program_.rows;
  program_.rows += bits == 64 ? 2 : 1;
  return {row, row, static_cast<uint8_t>(bits), false};
}

Arg Builder::new_constant(int bits) {
  const auto row = static_cast<uint32_t>(program_.constants.size());
  program_.constants.resize(row + (bits == 64 ? 2 : 1));
  return {row, 0, static_cast<uint8_t>(bits), true};
}

Arg Builder::constant(uint64_t value, int bits) {
  const auto [entry, is_new] = constants_.try_emplace({value, bits});
  if (is_new) {
    entry->second = new_constant(bits);
    auto* bytes = reinterpret_cast<uint8_t*>(&program_.constants[entry->second.row]);
    const size_t width = bits == 64 ? 8 : 4;
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      std::memcpy(bytes + lane * width, &value, width);
  }
  return entry->second;
}

Arg Builder::carry() {
  if (!carry_) carry_ = new_register(32);
  return *carry_;
}

void Builder::lay_out_parameters(const Function& kernel) {
  for (const Variable& parameter : kernel.parameters) {
    const size_t index = symbol_for(parameter, true);
    const auto align = static_cast<size_t>(
        std::max<int64_t>(parameter.align, parameter.type ? parameter.type->bytes() : 1));
    const size_t offset = (program_.parameter_bytes + align - 1) / align * align;
    program_.symbols[index].arena_offset = static_cast<int64_t>(offset);
    program_.parameter_offsets.push_back(offset);
    program_.parameter_bytes = offset + parameter.bytes();
    frames_.back().scopes.back().symbols[parameter.name] = index;
  }
}

// With no recursion, every inlined copy of a function can share its variables.
size_t Builder::symbol_for(const Variable& variable, bool is_kernel_parameter) {
  if (const auto known = symbols_.find(&variable); known != symbols_.end()) return known->second;
  Symbol symbol{source_name(variable.name), variable.space};
  symbol.bytes = variable.bytes();
  symbol.is_dynamic = variable.space == Space::shared && variable.is_extern;
  symbol.read_only = variable.space == Space::constant || is_kernel_parameter;
  if (symbol.is_dynamic && dynamic_shared_) return *dynamic_shared_;
  if (!variable.type || (variable.is_extern && !symbol.is_dynamic)) {
    throw Unsupported("{} is a texture, or is defined in another file", symbol.name);
  }
  if (variable.space == Space::constant && variable.initial.empty()) {
    throw Unsupported("the host fills the constant {}, and a target file cannot", symbol.name);
  }
  if (symbol.bytes > (symbol.space == Space::global ? kMaxGlobalBytes : kMaxNearBytes)) {
    throw Unsupported("{} is too large, at {} bytes", symbol.name, symbol.bytes);
  }
  if (variable.space == Space::param && !is_kernel_parameter) symbol.space = Space::local;
  if (symbol.space == Space::shared || symbol.space == Space::local) {
    int64_t& used = symbol.space == Space::shared ? program_.shared_bytes : program_.local_bytes;
    symbol.arena_offset = used;
    used += symbol.bytes;
  }
  const size_t index = symbols_[&variable] = program_.symbols.size();
  if (symbol.is_dynamic) dynamic_shared_ = index;
  symbol.address = region_address(index, symbol.space);
  program_.symbols.push_back(std::move(symbol));
  std::vector<uint8_t> initial = initial_bytes(variable);
  program_.symbols[index].initial = std::move(initial);
  return index;
}

std::vector<uint8_t> Builder::initial_bytes(const Variable& variable) {
  const auto address = [&](const Operand& operand) {
    const Symbol* symbol = find_symbol(operand.text);
    if (!symbol) throw Unsupported("{} holds a function's address", variable.name);
    return symbol->address + operand.integer;
  };
  const Type type = variable.type.value_or(kB32);
  std::vector<uint8_t> bytes;
  for (const Operand& value : variable.initial) {
    uint64_t bits = value.kind == Operand::Kind::name ? address(value) : literal_bits(value, type);
    if (!value.items.empty() && bits != 0) bits = address(value.items[0]) >> std::countr_zero(bits);
    for (int i = 0; i < type.bytes(); ++i) bytes.push_back(static_cast<uint8_t>(bits >> (8 * i)));
  }
  return bytes;
}

}  // namespace kerncheck::ptx
