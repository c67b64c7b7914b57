// The part of KernelBuilder that gives registers, constants and variables their places.

#include <cxxabi.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "core/numeric/float_format.hpp"
#include "core/util/error.hpp"
#include "ptx/decode/kernel_builder.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int64_t kMaxGlobalBytes = int64_t{1} << 26;

}  // namespace

std::string variable_source_name(const std::string& name) {
  if (name.starts_with("__local_depot")) return "a thread's local arrays";
  const std::string full = demangle(name);
  const size_t colon = full.rfind("::");
  return colon == std::string::npos ? full : full.substr(colon + 2);
}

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

Arg KernelBuilder::new_register(int bits) {
  const uint32_t row = kernel_.rows;
  kernel_.rows += bits == 64 ? 2 : 1;
  return {row, row, static_cast<uint8_t>(bits), false};
}

Arg KernelBuilder::new_constant(int bits) {
  const auto row = static_cast<uint32_t>(kernel_.constants.size());
  kernel_.constants.resize(row + (bits == 64 ? 2 : 1));
  return {row, 0, static_cast<uint8_t>(bits), true};
}

Arg KernelBuilder::constant(uint64_t value, int bits) {
  const auto [entry, is_new] = constants_.try_emplace({value, bits});
  if (is_new) {
    entry->second = new_constant(bits);
    auto* bytes = reinterpret_cast<uint8_t*>(&kernel_.constants[entry->second.row]);
    const size_t width = bits == 64 ? 8 : 4;
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      std::memcpy(bytes + lane * width, &value, width);
  }
  return entry->second;
}

Arg KernelBuilder::address_of(const Symbol& symbol, uint64_t addend, int bits) {
  if (!symbol.is_in_module()) return constant(symbol.address + addend, bits);
  const size_t index = &symbol - kernel_.symbols.data();
  // Equal addresses share a row, by which the race detector tells that two accesses meet.
  const auto [entry, is_new] = addresses_.try_emplace({index, addend, bits});
  if (is_new) kernel_.address_reads.push_back({entry->second = new_constant(bits), index, addend});
  return entry->second;
}

Arg KernelBuilder::carry() {
  if (!carry_) carry_ = new_register(32);
  return *carry_;
}

void KernelBuilder::lay_out_parameters(const Function& kernel) {
  for (const Variable& parameter : kernel.parameters) {
    const size_t index = symbol_for(parameter, true);
    const auto align = static_cast<size_t>(
        std::max<int64_t>(parameter.align, parameter.type ? parameter.type->bytes() : 1));
    const size_t offset = (kernel_.parameter_bytes + align - 1) / align * align;
    kernel_.symbols[index].base_offset = static_cast<int64_t>(offset);
    kernel_.parameter_offsets.push_back(offset);
    kernel_.parameter_bytes = offset + parameter.bytes();
    frames_.back().scopes.back().symbols[parameter.name] = index;
  }
}

// With no recursion, every inlined copy of a function can share its variables.
size_t KernelBuilder::symbol_for(const Variable& variable, bool is_kernel_parameter) {
  if (const auto known = symbols_.find(&variable); known != symbols_.end()) return known->second;
  Symbol symbol{variable_source_name(variable.name), variable.name, variable.space, variable.id};
  symbol.bytes = variable.bytes();
  symbol.is_dynamic = variable.space == Space::shared && variable.is_extern;
  symbol.read_only = variable.space == Space::constant || is_kernel_parameter;
  if (symbol.is_dynamic && dynamic_shared_) return *dynamic_shared_;
  if (!variable.type || (variable.is_extern && !symbol.is_dynamic)) {
    throw Unsupported("{} is a texture, or is defined in another file", symbol.name);
  }
  if (variable.space == Space::constant && variable.initial.empty() && host_ == Host::absent) {
    throw Unsupported("the host fills the constant {}, and a target file cannot", symbol.name);
  }
  const int64_t max_global_bytes = host_ == Host::absent ? kMaxGlobalBytes : kMaxFarBytes;
  if (symbol.bytes > (symbol.space == Space::global ? max_global_bytes : kMaxNearBytes)) {
    throw Unsupported("{} is too large, at {} bytes", symbol.name, symbol.bytes);
  }
  if (variable.space == Space::param && !is_kernel_parameter) symbol.space = Space::local;
  if (symbol.space == Space::local) {
    symbol.base_offset = kernel_.local_bytes;
    kernel_.local_bytes += symbol.bytes;
  } else if (symbol.space == Space::shared) {
    symbol.base_offset = symbol.is_dynamic ? kernel_.shared_bytes : shared_offsets_[&variable];
  }
  const size_t index = kernel_.symbols.size();
  if (!symbol.is_in_module()) symbol.address = own_address(index, symbol.space);
  // A window's middle is aligned for anything, and a shared variable only as far as its offset is.
  if (symbol.space == Space::shared) {
    symbol.address += symbol.base_offset % kSharedOffsets;
    kernel_.shared_symbols.push_back(index);
  }
  symbols_[&variable] = index;
  if (symbol.is_dynamic) dynamic_shared_ = index;
  kernel_.symbols.push_back(std::move(symbol));
  set_initial_value(index, variable);
  return index;
}

uint64_t KernelBuilder::own_address(size_t index, Space space) {
  if (index < kFirstPeerWindow) return near_address(index);
  if (space == Space::shared && next_shared_window_ < kFirstConstantWindow)
    return near_address(next_shared_window_++);
  if (space != Space::shared && kAllocationWindows + index < kFarWindows)
    return far_address(kAllocationWindows + index);
  throw Unsupported("the kernel has too many variables, at {}", index);
}

void KernelBuilder::set_initial_value(size_t index, const Variable& variable) {
  const Type type = variable.type.value_or(kB32);
  std::vector<uint8_t> bytes;
  std::vector<Relocation> relocations;
  // Returns the bits of a function's address. Those of a variable's are filled in later.
  const auto point_at = [&](const Operand& operand, int shift) -> uint64_t {
    const Symbol* target = find_symbol(operand.text);
    if (!target) return function_address(operand.text) >> shift;
    relocations.push_back({bytes.size(), type.bytes(),
                           static_cast<size_t>(target - kernel_.symbols.data()), operand.integer,
                           shift});
    return 0;
  };
  for (const Operand& value : variable.initial) {
    const bool is_address = value.kind == Operand::Kind::name;
    uint64_t bits = is_address ? 0 : literal_bits(value, type);
    if (is_address) bits = point_at(value, 0);
    // `0xff00(table)` is the byte of the address of `table` that the mask picks.
    if (!value.items.empty() && bits != 0) bits = point_at(value.items[0], std::countr_zero(bits));
    for (int i = 0; i < type.bytes(); ++i) bytes.push_back(static_cast<uint8_t>(bits >> (8 * i)));
  }
  kernel_.symbols[index].initial = std::move(bytes);
  kernel_.symbols[index].relocations = std::move(relocations);
}

}  // namespace kerncheck::ptx
