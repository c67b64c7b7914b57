#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace kerncheck {

/// A seeded pseudo-random generator (SplitMix64). Unlike the standard distributions, it gives the
/// same numbers with every compiler, so a seed reproduces a run anywhere.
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

}  // namespace kerncheck
