#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace kerncheck::ptx {

/// A set of the 32-byte granules of a block's shared memory.
class Granules {
 public:
  static constexpr uint32_t kBytes = 32;

  /// Granules from the first to the last.
  struct Span {
    uint32_t first, last;
  };

  /// Those that the bytes from `first` up to `end` touch.
  static Span span_of(uint32_t first, uint32_t end) { return {first / kBytes, (end - 1) / kBytes}; }

  /// Empties the set, which must be done before the first `insert`.
  void reset(size_t bytes) { words_.assign(bytes / kBytes / 64 + 1, 0); }
  /// Empties the set, and gives up its room.
  void forget() { words_.clear(); }
  [[nodiscard]] bool has_room() const { return !words_.empty(); }

  void insert(Span span) {
    for (uint32_t word = span.first / 64; word <= span.last / 64; ++word)
      words_[word] |= bits_of(span, word);
  }
  void erase(uint32_t granule) { words_[granule / 64] &= ~(uint64_t{1} << granule % 64); }
  [[nodiscard]] bool has_any(Span span) const { return differs(span, 0); }
  [[nodiscard]] bool has_all(Span span) const { return has_room() && !differs(span, ~uint64_t{0}); }

 private:
  static uint64_t bits_of(Span span, uint32_t word) {
    return (~uint64_t{0} << (word == span.first / 64 ? span.first % 64 : 0)) &
           (~uint64_t{0} >> (word == span.last / 64 ? 63 - span.last % 64 : 0));
  }

  [[nodiscard]] bool differs(Span span, uint64_t from) const {
    uint32_t word = span.first / 64;
    while (((words_[word] ^ from) & bits_of(span, word)) == 0) {
      if (++word > span.last / 64) return false;
    }
    return true;
  }

  std::vector<uint64_t> words_;
};

}  // namespace kerncheck::ptx
