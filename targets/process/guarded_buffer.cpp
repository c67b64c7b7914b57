#include "targets/process/guarded_buffer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

namespace kerncheck {

uint64_t GuardedBuffer::upload(const DeviceMemory& memory, const ptx::Buffer& buffer, size_t seed) {
  const Tensor& tensor = buffer.slice->tensor;
  const int64_t width = info(tensor.dtype).bytes();
  const int64_t start = buffer.slice->layout.start * width;
  // One guard on each side, and room to round the buffer's own start up to a whole guard.
  if (const int64_t needed = start + buffer.slice->view().span() * width + 3 * kGuardBytes;
      needed > capacity_) {
    if (std::exchange(capacity_, 0) > 0) memory.release(allocation_);
    allocation_ = memory.allocate(needed);
    capacity_ = needed;
  }
  first_ = (allocation_ + 2 * kGuardBytes - 1) / kGuardBytes * kGuardBytes + start;

  offsets_ = IndexMap{tensor.shape, buffer.slice->layout.strides}.positions();
  for (int64_t& offset : offsets_) offset *= width;
  std::vector<int64_t> order(offsets_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t position) { return offsets_[position]; });
  windows_.assign(1, {-kGuardBytes});
  for (int64_t previous = 0; const int64_t position : order) {
    if (offsets_[position] - previous >= 2 * kGuardBytes + width)
      windows_.push_back({offsets_[position] - kGuardBytes});
    windows_.back().positions.push_back(position);
    previous = offsets_[position];
  }

  const std::array<uint8_t, 2> pattern{static_cast<uint8_t>(0xf1 + seed % 14),
                                       static_cast<uint8_t>(seed % 2 == 0 ? 0x7f : 0xff)};
  for (Window& window : windows_) {
    const int64_t end = window.positions.empty() ? 0 : offsets_[window.positions.back()] + width;
    window.bytes.resize(end + kGuardBytes - window.offset);
    for (size_t i = 0; i < window.bytes.size(); ++i) window.bytes[i] = pattern[i % 2];
    for (const int64_t position : window.positions) {
      if (tensor.bytes.empty()) break;
      std::memcpy(&window.bytes[offsets_[position] - window.offset],
                  &tensor.bytes[position * width], width);
    }
    memory.upload(first_ + window.offset, window.bytes);
  }
  return first_;
}

std::optional<Defect> GuardedBuffer::download(const DeviceMemory& memory, const ptx::Buffer& buffer,
                                              Tensor& contents) {
  const Tensor& given = buffer.slice->tensor;
  const int64_t width = info(given.dtype).bytes();
  contents = Tensor::zeros(given.dtype, given.shape);
  untouched_.assign(offsets_.size(), false);
  for (const Window& window : windows_) {
    std::vector<uint8_t> now(window.bytes.size());
    memory.download(now, first_ + window.offset);
    for (const int64_t position : window.positions) {
      const int64_t at = offsets_[position] - window.offset;
      untouched_[position] =
          given.bytes.empty() && std::memcmp(&now[at], &window.bytes[at], width) == 0;
      std::memcpy(&contents.bytes[position * width], &now[at], width);
      std::memcpy(&now[at], &window.bytes[at], width);
    }
    if (const auto changed = std::ranges::mismatch(now, window.bytes).in1; changed != now.end()) {
      const int64_t element = window.offset / width + (changed - now.begin()) / width;
      return Defect{kinds::kOutOfBounds,
                    fmt::format("a store at element {} from the start of {} is not inside it",
                                element, buffer.name),
                    {},
                    buffer.name};
    }
  }
  if (buffer.role != ptx::Buffer::Role::input || contents == given) return std::nullopt;
  return Defect{
      kinds::kWriteToInput, buffer.name + " is only an input, but has changed", {}, buffer.name};
}

}  // namespace kerncheck
