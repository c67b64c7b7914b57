#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "ptx/device/granules.hpp"
#include "ptx/device/origin.hpp"
#include "ptx/device/storage.hpp"

namespace kerncheck::ptx {

/// Bytes of memory, together with which of their bits are undefined and where those came from. It
/// backs an allocation, a block's shared memory or a warp's local memory.
///
///   data      a byte for each byte       always there, in a Storage
///   mask      a byte for each byte       absent while every bit is defined
///   origins   an Origin for each byte    absent until an undefined value is stored
///
/// A mask bit is set where definedness has changed since the reset, and not where a bit is
/// undefined. So a fresh mask is all zeros whether the memory starts defined or undefined, and
/// the system need not commit a page of it until a kernel stores there. A byte is wholly defined
/// when its mask equals `defined_mask()`.
class TrackedBytes {
 public:
  /// Both give dense storage of `size` bytes. Those past `contents` are zero.
  void reset_undefined(uint64_t size);
  void reset_defined(std::span<const uint8_t> contents, uint64_t size);
  /// From now on, bytes that nothing has written hold this value, and not zero.
  void poison_with(uint8_t value);
  /// The resets that follow give an OutputStorage, whose bytes `take_output` takes away.
  void reset_as_output();
  std::vector<uint8_t> take_output();
  /// Takes a storage whose every byte counts as defined.
  void adopt(std::unique_ptr<Storage> storage);

  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] uint8_t* data() { return data_; }
  [[nodiscard]] const uint8_t* data() const { return data_; }

  /// Whether a range of `data()` must be materialized before it is used. See Storage.
  [[nodiscard]] bool is_lazy() const { return is_lazy_; }
  void materialize(uint64_t offset, uint64_t count) {
    if (is_lazy_) storage_->materialize(offset, count);
  }

  /// Null while every bit is defined.
  [[nodiscard]] uint8_t* mask() { return mask_.empty() ? nullptr : mask_.data(); }
  [[nodiscard]] const uint8_t* mask() const { return mask_.empty() ? nullptr : mask_.data(); }
  [[nodiscard]] uint8_t defined_mask() const { return defined_mask_; }

  [[nodiscard]] uint8_t undefined_bits(uint64_t offset) const {
    return mask_.empty() ? 0 : mask_[offset] ^ defined_mask_;
  }
  [[nodiscard]] bool is_defined(uint64_t offset, uint64_t count) const {
    if (mask_.empty()) return true;
    uint8_t any = 0;
    for (uint64_t at = offset; at < offset + count; ++at) any |= mask_[at] ^ defined_mask_;
    return any == 0;
  }
  /// For memory that only one thread of the host uses: whether all the granules are defined that
  /// the bytes from `first` to `end` touch. It remembers those that are, and so costs next to
  /// nothing.
  [[nodiscard]] bool is_defined_around(uint32_t first, uint32_t end) const {
    return known_defined_.has_all(Granules::span_of(first, end)) || learn_defined(first, end);
  }
  void define(uint64_t offset, uint64_t count) {
    if (!mask_.empty()) std::memset(&mask_[offset], defined_mask_, count);
  }
  /// Every bit counts as defined from now on.
  void define_all() { reset_shadow(); }
  /// Makes these bytes as they are after `reset_undefined`.
  void make_unwritten(uint64_t offset, uint64_t count);
  /// The same for all bytes, at no cost however many there are. They keep their values.
  void make_all_unwritten();
  /// `bits` must not be zero, and `origin` must name its launch.
  void set_undefined_bits(uint64_t offset, uint8_t bits, Origin origin);

  /// For an undefined byte: where its value came from, or nothing if it was never written.
  [[nodiscard]] std::optional<Origin> origin(uint64_t offset) const {
    if (origins_.empty() || origins_[offset].launch == 0) return std::nullopt;
    return origins_[offset];
  }
  /// Every launch that an origin stored here since the reset has named.
  [[nodiscard]] const std::set<uint32_t>& launches_cited() const { return launches_cited_; }

  /// Copies values with their definedness and origins. The two ranges must not overlap.
  void copy_from(TrackedBytes& source, uint64_t from, uint64_t to, uint64_t count);

 private:
  void reset_dense(uint64_t size);
  void reset_shadow();
  [[nodiscard, gnu::noinline]] bool learn_defined(uint32_t first, uint32_t end) const;
  void set_mask(uint64_t offset, uint8_t undefined);

  std::unique_ptr<Storage> storage_;
  DenseStorage* dense_ = nullptr;  // The storage, if it was made here.
  uint8_t* data_ = nullptr;
  uint64_t size_ = 0;
  bool is_lazy_ = false;
  uint8_t defined_mask_ = 0;
  uint8_t poison_ = 0;
  ZeroedArray<uint8_t> mask_;
  mutable Granules known_defined_;
  ZeroedArray<Origin> origins_;
  std::set<uint32_t> launches_cited_;
};

}  // namespace kerncheck::ptx
