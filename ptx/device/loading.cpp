// The part of Device that gives memory to a module's variables and to a case's tensors.

#include <cstring>

#include "core/util/error.hpp"
#include "ptx/device/device.hpp"
#include "ptx/device/periodic_storage.hpp"

namespace kerncheck::ptx {
namespace {

// A smaller input is quicker to copy into memory that the last case used.
constexpr size_t kMinBorrowedBytes = 4096;

}  // namespace

const Device::ModuleInstance& Device::place_variables(const DecodedKernel& kernel) {
  return place_variables(kernel, false);
}

const Device::ModuleInstance& Device::place_variables(const DecodedKernel& kernel,
                                                      bool in_symbol_order) {
  ModuleInstance& module = modules_[kernel.module_id];
  std::vector<const Symbol*> placed;
  for (size_t i = 0; i < kernel.symbols.size(); ++i) {
    const Symbol& symbol = kernel.symbols[i];
    if (!symbol.is_in_module() || module.variables.contains(symbol.variable_id)) continue;
    Allocation& allocation = occupy(in_symbol_order ? i : unused_window(), symbol.name);
    allocation.is_variable = true;
    allocation.bytes.reset_defined({}, symbol.bytes);
    view_whole(allocation);
    allocation.region.space = symbol.space;
    allocation.region.read_only = symbol.read_only;
    const size_t near = in_symbol_order && i < kFirstPeerWindow
                            ? i
                            : kFirstConstantWindow + module.constants.size();
    // Once the near windows are used up a constant stays far, which suits any 64-bit pointer.
    if (symbol.space == Space::constant && near < kNearWindows) {
      allocation.region.address = near_address(near);
      module.constants.push_back(&allocation);
    }
    module.variables[symbol.variable_id] = &allocation;
    placed.push_back(&symbol);
  }
  // Variables may point at each other, so addresses are filled in once all have one.
  for (const Symbol* symbol : placed)
    set_first_value(kernel, module, *symbol, module.variables.at(symbol->variable_id)->bytes);
  return module;
}

void Device::set_first_value(const DecodedKernel& kernel, const ModuleInstance& module,
                             const Symbol& symbol, TrackedBytes& bytes) {
  bytes.reset_defined(symbol.initial, symbol.bytes);
  for (const Relocation& relocation : symbol.relocations) {
    if (relocation.offset + relocation.bytes > bytes.size()) continue;
    const Symbol& target = kernel.symbols[relocation.symbol];
    const uint64_t address = target.is_in_module()
                                 ? module.variables.at(target.variable_id)->region.address
                                 : target.address;
    const uint64_t value = (address + relocation.addend) >> relocation.shift;
    std::memcpy(bytes.data() + relocation.offset, &value, relocation.bytes);
  }
}

uint64_t Device::variable_address(const Module& module, const std::string& name) {
  const DecodedKernel declaration = decode_variable(module, name);
  return place_variables(declaration).variables.at(declaration.symbols[0].variable_id)->address;
}

void Device::place_buffer(size_t window, const Buffer& buffer) {
  const Tensor& tensor = buffer.slice->tensor;
  const int element_bytes = info(tensor.dtype).bytes();
  if (tensor.size() * element_bytes >> Region::kSegmentBits != 0)
    throw Unsupported("the elements of {} take 2 GiB or more", buffer.name);
  Allocation& allocation = occupy(window, buffer.name);
  allocation.is_blank = tensor.bytes.empty();
  if (buffer.role == Buffer::Role::output) allocation.bytes.reset_as_output();
  if (allocation.is_blank) {
    allocation.bytes.reset_undefined(tensor.size() * element_bytes);
  } else if (buffer.role == Buffer::Role::input && tensor.bytes.size() >= kMinBorrowedBytes) {
    // The access checker stops a launch before it stores to an input.
    allocation.bytes.adopt(std::make_unique<BorrowedStorage>(
        std::span(const_cast<uint8_t*>(tensor.bytes.data()), tensor.bytes.size())));
  } else {
    allocation.bytes.reset_defined(tensor.bytes, tensor.bytes.size());
  }
  Region& region = allocation.region;
  region.address += buffer.slice->layout.start * element_bytes;
  region.element_bytes = element_bytes;
  region.view = buffer.slice->view();
  region.is_packed = true;
  region.read_only = buffer.role == Buffer::Role::input;
  region.buffer = &buffer;
  case_buffers_.push_back(&allocation);
}

// Offsets in its storage follow addresses, as segments require.
void Device::place_giant_buffer(size_t window, const Buffer& buffer) {
  const TensorSlice& slice = *buffer.slice;
  const int element_bytes = info(slice.tensor.dtype).bytes();
  const int64_t first = slice.layout.start * element_bytes;
  Allocation& allocation = occupy(window, buffer.name);
  allocation.is_blank = slice.tensor.bytes.empty();
  allocation.bytes = {};
  if (allocation.is_blank) {
    allocation.bytes.reset_undefined(first + slice.view().span() * element_bytes);
  } else {
    allocation.bytes.adopt(std::make_unique<PeriodicStorage>(slice.tensor, slice.view(), first));
  }
  view_whole(allocation);
  set_view(allocation.address + first, slice.view(), element_bytes);
  allocation.region.read_only = buffer.role == Buffer::Role::input;
  allocation.region.buffer = &buffer;
  case_buffers_.push_back(&allocation);
}

// A kernel that compares pointers hands their values to the guided search as hints, so the order
// of windows here is part of what a seed finds: one for each symbol, and then one for each buffer.
void Device::load_case(const DecodedKernel& kernel, const Launch& launch) {
  spares_.swap(windows_);
  windows_.clear();
  freed_windows_.clear();
  lately_freed_.clear();
  modules_.clear();
  case_buffers_.clear();
  origins_.clear();
  place_variables(kernel, true);
  for (size_t window = kernel.symbols.size(); const Buffer& buffer : launch.buffers)
    (this->*(launch.sample.empty() ? &Device::place_buffer : &Device::place_giant_buffer))(window++,
                                                                                           buffer);
  spares_.clear();
}

std::vector<std::string> Device::reload_case(const DecodedKernel& kernel, const Launch& launch,
                                             const std::vector<std::string>& resets) {
  std::vector<std::string> changed;
  const ModuleInstance& module = modules_.at(kernel.module_id);
  for (const Symbol& symbol : kernel.symbols) {
    if (symbol.space != Space::global) continue;
    TrackedBytes first;
    set_first_value(kernel, module, symbol, first);
    TrackedBytes& now = module.variables.at(symbol.variable_id)->bytes;
    if (std::ranges::count(resets, symbol.name) > 0) {
      now = std::move(first);
    } else if (!now.is_defined(0, now.size()) ||
               !std::equal(now.data(), now.data() + now.size(), first.data())) {
      changed.push_back(symbol.name);
    }
  }
  if (changed.empty()) return changed;
  case_buffers_.clear();
  for (size_t window = kernel.symbols.size(); const Buffer& buffer : launch.buffers)
    place_buffer(window++, buffer);
  return changed;
}

}  // namespace kerncheck::ptx
