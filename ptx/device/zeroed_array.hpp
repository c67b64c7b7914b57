#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace kerncheck::ptx {

/// Makes `bytes` hold `size` zeros, on huge pages if they are many.
void assign_zeros(std::vector<uint8_t>& bytes, size_t size);

/// Owns bytes that start as zeros. A large block is only mapped, so that the system commits a page
/// when it is first written. A block that is small, or mostly committed, is cleared and used again,
/// which is quicker.
class ZeroedMemory {
 public:
  /// Throws std::bad_alloc if the system refuses.
  void reset(size_t bytes);
  [[nodiscard]] void* data() const { return block_.get(); }

 private:
  /// Gives a block back to the heap or the system, whichever its size says that it came from.
  struct Release {
    size_t capacity;
    void operator()(void* block) const;
  };

  std::unique_ptr<void, Release> block_{nullptr, Release{0}};
};

/// An array whose elements start with every bit zero, and whose untouched pages cost nothing.
template <class T>
class ZeroedArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  /// Drops the old elements. With a `size` of zero the array is empty.
  void reset(size_t size) {
    if (size == 0 && size_ == 0) return;
    size_ = 0;
    memory_.reset(size * sizeof(T));
    size_ = size;
  }

  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] T* data() { return static_cast<T*>(memory_.data()); }
  [[nodiscard]] const T* data() const { return static_cast<const T*>(memory_.data()); }
  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }

 private:
  ZeroedMemory memory_;
  size_t size_ = 0;
};

/// A set of the 4 KiB pages of one allocation, which lists its members without a scan.
class PageSet {
 public:
  static constexpr uint64_t kPageBytes = 4096;

  /// Empties the set, for an allocation of `bytes`.
  void reset(uint64_t bytes) {
    is_member_.reset(bytes / kPageBytes + 1);
    pages_.clear();
  }

  /// Adds the page that holds the byte at `offset`. Returns whether the page is new.
  bool insert(uint64_t offset) {
    if (std::exchange(is_member_[offset / kPageBytes], true)) return false;
    pages_.push_back(offset / kPageBytes * kPageBytes);
    return true;
  }

  /// The offset of each page's first byte, in the order of insertion.
  [[nodiscard]] const std::vector<uint64_t>& pages() const { return pages_; }

 private:
  ZeroedArray<bool> is_member_;
  std::vector<uint64_t> pages_;
};

}  // namespace kerncheck::ptx
