#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace kerncheck {

/// SplitMix64. Unlike the standard distributions, it gives the same numbers everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  /// From 0 to `count` - 1.
  int64_t below(int64_t count) {
    return static_cast<int64_t>(static_cast<__uint128_t>(next()) * count >> 64);
  }
  bool one_in(int64_t count) { return below(count) == 0; }
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  double sign() { return one_in(2) ? 1 : -1; }
  /// Close to a standard normal, out to about 3.5.
  double normal() {
    return (uniform() + uniform() + uniform() + uniform() - 2) * 1.7320508075688772;
  }
  /// From 0 to `count` - 1, with each power of two about as likely as the next.
  int64_t skewed_below(int64_t count) {
    const int bits = 64 - __builtin_clzll(count);
    return below(std::min(count, int64_t{1} << std::min<int64_t>(below(bits) + 1, 62)));
  }

  std::vector<uint64_t> words(size_t count) {
    std::vector<uint64_t> result(count);
    for (uint64_t& word : result) word = next();
    return result;
  }

 private:
  uint64_t state_;
};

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
