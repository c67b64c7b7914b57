#include "ptx/memory.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace kerncheck::ptx {

void Arena::reset_undefined(size_t bytes) {
  data.assign(bytes + kSlack, 0);
  undefined.assign(bytes + kSlack, 0xff);
  origins.clear();
}

void Arena::reset_defined(const std::vector<uint8_t>& contents, size_t bytes) {
  data = contents;
  data.resize(bytes + kSlack);
  undefined.clear();
  origins.clear();
}

void Arena::set_undefined_bits(size_t offset, uint8_t bits, Origin origin) {
  if (bits == 0) {
    if (!undefined.empty()) undefined[offset] = 0;
    return;
  }
  undefined.resize(data.size());
  origins.resize(data.size(), {kNever});
  undefined[offset] = bits;
  origins[offset] = origin;
}

int64_t Region::storage_offset(uint64_t at) const {
  if (at - address >= span_bytes()) return -1;
  const auto offset = static_cast<int64_t>(at - address);
  const auto run = view.run_at(offset / element_bytes);
  return run ? arena_offset + offset + (run->position - run->offset) * element_bytes : -1;
}

void Memory::reset(const Program& program, const Launch& launch) {
  const size_t symbols = program.symbols.size();
  if (symbols + launch.buffers.size() > kMaxRegions) {
    throw Unsupported("a launch may have at most {} variables and tensors", kMaxRegions);
  }
  regions_.resize(symbols + launch.buffers.size());
  for (size_t i = 0; i < launch.buffers.size(); ++i) {
    const Buffer& buffer = launch.buffers[i];
    const Tensor& tensor = buffer.slice->tensor;
    Region& region = regions_[symbols + i];
    region.index = static_cast<uint32_t>(symbols + i);
    region.name = buffer.name;
    region.element_bytes = info(tensor.dtype).bytes();
    region.address = region_address(region.index, Space::global) +
                     buffer.slice->layout.start * region.element_bytes;
    region.view = buffer.slice->view();
    region.read_only = buffer.role == Buffer::Role::input;
    region.buffer = &buffer;
    if (tensor.bytes.empty()) {
      region.arena.reset_undefined(tensor.size() * region.element_bytes);
    } else {
      region.arena.reset_defined(tensor.bytes, tensor.bytes.size());
    }
  }
  parameters_ = launch.parameters;
  for (const auto& [offset, buffer] : launch.pointers) {
    std::memcpy(&parameters_[offset], &regions_[symbols + buffer].address, sizeof(uint64_t));
  }
  for (size_t i = 0; i < symbols; ++i) {
    const Symbol& symbol = program.symbols[i];
    Region& region = regions_[i];
    region.index = static_cast<uint32_t>(i);
    region.name = symbol.name;
    region.space = symbol.space;
    region.address = symbol.address;
    region.view = View({symbol.is_dynamic ? launch.dynamic_shared : symbol.bytes}, {1});
    region.read_only = symbol.read_only;
    region.arena_offset = symbol.is_dynamic ? program.shared_bytes : symbol.arena_offset;
    if (symbol.space == Space::param) {
      region.arena.reset_defined(parameters_, parameters_.size());
    } else if (symbol.space == Space::global || symbol.space == Space::constant) {
      region.arena.reset_defined(symbol.initial, symbol.bytes);
    }
  }
}

Region* Memory::region_at(uint64_t address) {
  const bool is_far = address >> 32 != 0;
  const uint64_t index = (address >> (is_far ? kFarWindowBits : kNearWindowBits)) - 1;
  const bool known = index < regions_.size() && is_far == (regions_[index].space == Space::global);
  return known ? &regions_[index] : nullptr;
}

}  // namespace kerncheck::ptx
