#pragma once

// The choice sequence: the list of 64-bit words from which CaseGenerator makes a case.
//
// The generator is a pure function of these words, so a search works on the words alone and need
// know nothing of tensors. libFuzzer mutates them under coverage, and RapidCheck draws and shrinks
// them. Three rules make that work:
//
// - Every sequence gives a valid case, so no mutation is wasted. Missing words read as zero.
// - Zero gives the simplest answer, so making words smaller tends to make the case simpler.
// - A word's meaning depends only on its position, so changing one word does not shift the rest.
//
// The words are, in order:
//
//   1 for each dimension  its size, or if out of range the seed of a random size
//   1                     the dimension to halve last if the case is too large
//   3 for each tensor     its start in its buffer, its kind of strides, their seed
//   1                     the regime (kind of values) that the inputs share
//   4 for each input      its own regime, a seed, and a place and value to plant
//   1                     the schedule, if the target has one
//
// For example, take `y = exp(x)` with one dimension n from 1 to 1000. The empty sequence gives n=1,
// and {33} gives n=33. Both have dense tensors at the start of their buffers, and values of the
// `normal` regime. Since a size is its own word, a search that sees the kernel compare n with 512
// can write 512 there.

#include <cstdint>
#include <utility>
#include <vector>

#include "core/util/random.hpp"

namespace kerncheck {

/// A cursor over a choice sequence, which hands a generator one word at a time.
class Choices {
 public:
  explicit Choices(std::vector<uint64_t> words) : words_(std::move(words)) {}

  /// The next word. A generator may overwrite it with a plainer word that gives the same answer.
  uint64_t& next() {
    if (at_ == words_.size()) words_.push_back(0);
    return words_[at_++];
  }
  /// A number below `count`, from the next word.
  uint64_t pick(uint64_t count) { return next() %= count; }

  [[nodiscard]] size_t drawn() const { return at_; }
  [[nodiscard]] const std::vector<uint64_t>& words() const { return words_; }

 private:
  std::vector<uint64_t> words_;
  size_t at_ = 0;
};

}  // namespace kerncheck
