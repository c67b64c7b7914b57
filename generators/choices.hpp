#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/random.hpp"

namespace kerncheck {

/// The words that a generator draws a case from. Any words will do, missing ones read as zero, and
/// zero always gives the simplest answer. A word's meaning depends only on its position.
class Choices {
 public:
  explicit Choices(std::vector<uint64_t> words) : words_(std::move(words)) {}

  /// A generator may overwrite the word with a plainer one that gives the same answer.
  uint64_t& next() {
    if (at_ == words_.size()) words_.push_back(0);
    return words_[at_++];
  }
  uint64_t pick(uint64_t count) { return next() %= count; }

  [[nodiscard]] size_t drawn() const { return at_; }
  [[nodiscard]] const std::vector<uint64_t>& words() const { return words_; }

 private:
  std::vector<uint64_t> words_;
  size_t at_ = 0;
};

}  // namespace kerncheck
