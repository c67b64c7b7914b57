#include "ptx/device/tracked_bytes.hpp"

#include <algorithm>

namespace kerncheck::ptx {

void TrackedBytes::reset_dense(uint64_t size) {
  if (!dense_) {
    auto dense = std::make_unique<DenseStorage>();
    dense_ = dense.get();
    storage_ = std::move(dense);
  }
  dense_->reset(size);
  data_ = dense_->data();
  size_ = size;
  is_lazy_ = false;
  known_defined_.forget();
}

void TrackedBytes::reset_shadow() {
  defined_mask_ = 0;
  mask_.reset(0);
  origins_.reset(0);
  launches_cited_.clear();
}

void TrackedBytes::reset_undefined(uint64_t size) {
  reset_dense(size);
  make_all_unwritten();
}

void TrackedBytes::make_all_unwritten() {
  known_defined_.forget();
  defined_mask_ = 0xff;
  mask_.reset(size_);
  origins_.reset(0);
  if (!launches_cited_.empty()) launches_cited_.clear();
}

void TrackedBytes::reset_defined(std::span<const uint8_t> contents, uint64_t size) {
  reset_dense(size);
  std::copy_n(contents.begin(), std::min<uint64_t>(contents.size(), size), data_);
  reset_shadow();
}

void TrackedBytes::adopt(std::unique_ptr<Storage> storage) {
  storage_ = std::move(storage);
  dense_ = nullptr;
  data_ = storage_->data();
  size_ = storage_->size();
  is_lazy_ = storage_->is_lazy();
  reset_shadow();
}

bool TrackedBytes::learn_defined(uint32_t first, uint32_t end) const {
  if (!known_defined_.has_room()) known_defined_.reset(size_);
  const Granules::Span span = Granules::span_of(first, end);
  for (uint32_t granule = span.first; granule <= span.last; ++granule) {
    if (known_defined_.has_any({granule, granule})) continue;
    const uint64_t start = uint64_t{granule} * Granules::kBytes;
    if (!is_defined(start, std::min<uint64_t>(Granules::kBytes, size_ - start))) return false;
    known_defined_.insert({granule, granule});
  }
  return true;
}

void TrackedBytes::poison_with(uint8_t value) {
  poison_ = value;
  std::fill_n(data_, size_, value);
}

void TrackedBytes::make_unwritten(uint64_t offset, uint64_t count) {
  if (mask_.empty()) mask_.reset(size_);
  std::fill_n(data_ + offset, count, poison_);
  std::fill_n(mask_.data() + offset, count, static_cast<uint8_t>(~defined_mask_));
  if (!origins_.empty()) std::fill_n(origins_.data() + offset, count, Origin{});
  known_defined_.forget();
}

void TrackedBytes::reset_as_output() {
  auto output = std::make_unique<OutputStorage>();
  dense_ = output.get();
  storage_ = std::move(output);
}

std::vector<uint8_t> TrackedBytes::take_output() {
  data_ = nullptr;
  return dynamic_cast<OutputStorage&>(*storage_).take();
}

void TrackedBytes::set_mask(uint64_t offset, uint8_t undefined) {
  if (mask_.empty()) mask_.reset(size_);
  mask_[offset] = undefined ^ defined_mask_;
  if (known_defined_.has_room()) known_defined_.erase(offset / Granules::kBytes);
}

void TrackedBytes::set_undefined_bits(uint64_t offset, uint8_t bits, Origin origin) {
  set_mask(offset, bits);
  if (origins_.empty()) origins_.reset(size_);
  origins_[offset] = origin;
  if (launches_cited_.empty() || *launches_cited_.rbegin() != origin.launch)
    launches_cited_.insert(origin.launch);
}

void TrackedBytes::copy_from(TrackedBytes& source, uint64_t from, uint64_t to, uint64_t count) {
  source.materialize(from, count);
  materialize(to, count);
  std::memcpy(data_ + to, source.data_ + from, count);
  define(to, count);
  if (source.is_defined(from, count)) return;
  for (uint64_t i = 0; i < count; ++i) {
    const uint8_t bits = source.undefined_bits(from + i);
    if (bits == 0) continue;
    if (const std::optional<Origin> known = source.origin(from + i)) {
      set_undefined_bits(to + i, bits, *known);
    } else {
      set_mask(to + i, bits);
      if (origin(to + i)) origins_[to + i] = {};
    }
  }
}

}  // namespace kerncheck::ptx
