#pragma once

// The vectorised number type of the oracle. It has the operations that oracle/numbers/number.hpp
// lists, and applies each to all its lanes.

#include <array>
#include <cstdint>
#include <vector>

#include "oracle/numbers/number.hpp"

namespace kerncheck::oracle {

/// The outcome of comparing two strips: a bit for each lane. A lane with NaN compares false.
struct LaneMask {
  uint64_t bits = 0;

  LaneMask() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): rules mix the two.
  LaneMask(bool every) : bits(every ? ~uint64_t{0} : 0) {}
  static LaneMask of_bits(uint64_t bits) {
    LaneMask mask;
    mask.bits = bits;
    return mask;
  }
  static LaneMask first(int64_t count) {
    return count >= 64 ? LaneMask(true) : of_bits((uint64_t{1} << count) - 1);
  }
  [[nodiscard]] bool has(int64_t lane) const { return (bits >> lane & 1) != 0; }
};

inline LaneMask operator!(LaneMask a) { return LaneMask::of_bits(~a.bits); }
inline LaneMask operator&&(LaneMask a, LaneMask b) { return LaneMask::of_bits(a.bits & b.bits); }
inline LaneMask operator||(LaneMask a, LaneMask b) { return LaneMask::of_bits(a.bits | b.bits); }
inline bool everywhere(LaneMask mask) { return ~mask.bits == 0; }
inline bool anywhere(LaneMask mask) { return mask.bits != 0; }

/// One double for each of 64 elements, with no bound on its own rounding error. NaN marks an
/// element that is left to the other number types, and every operation passes it on.
struct alignas(64) Strip {
  static constexpr int64_t kLanes = 64;
  /// Leaves the lanes unset, for a caller that sets them all.
  struct Unset {};

  std::array<double, kLanes> lanes;

  Strip() : Strip(0.0) {}
  Strip(double every);  // NOLINT(google-explicit-constructor): rules mix the two.
  explicit Strip(Unset /*unused*/) {}
  // These are not the compiler's, which would not use the widest vectors.
  Strip(const Strip& other);
  Strip& operator=(const Strip& other);
  ~Strip() = default;

  double& operator[](int64_t lane) { return lanes[lane]; }
  const double& operator[](int64_t lane) const { return lanes[lane]; }
};

template <>
inline constexpr bool kIsStrip<Strip> = true;

Strip operator-(const Strip& a);
Strip operator+(const Strip& a, const Strip& b);
Strip operator+(const Strip& a, double b);
Strip operator-(const Strip& a, const Strip& b);
Strip operator*(const Strip& a, const Strip& b);
Strip operator*(const Strip& a, double b);
Strip operator/(const Strip& a, const Strip& b);
Strip abs(const Strip& a);
Strip min(const Strip& a, const Strip& b);
Strip min(const Strip& a, double b);
Strip max(const Strip& a, const Strip& b);
Strip max(const Strip& a, double b);
Strip stretched(const Strip& a, double by);
LaneMask less(const Strip& a, const Strip& b);
LaneMask less(const Strip& a, double b);
LaneMask less(double a, const Strip& b);
LaneMask is_exactly(const Strip& a, const Strip& b);
LaneMask is_exactly(const Strip& a, double b);
Strip select(LaneMask mask, const Strip& a, const Strip& b);
Strip apply(Function function, const Strip& x);
/// NaN where it overflows.
Strip rounded(const Strip& a, const FloatFormat& format);
Strip binade(const Strip& a);
Strip lowest_bit(const Strip& a);
// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): as with std::min, a copy would cost more.
inline const Strip& nearest(const Strip& a) { return a; }
inline const Strip& known_exact(const Strip& a) { return a; }
// NOLINTEND(bugprone-return-const-ref-from-parameter)

/// Whether each lane of both is NaN, zero, or of a size from `least` to `most`.
bool are_within(const Strip& a, const Strip& b, double least, double most);

// Each combines the lanes, and gives the result in all of them.
Strip sum_across(const Strip& a);
Strip max_across(const Strip& a);
inline Strip min_across(const Strip& a) { return -max_across(-a); }

template <>
struct PackedNumbers<Strip> {
  std::vector<Strip> items;
  bool has_zeros = false;

  void reserve(size_t count) { items.reserve(count); }
  void push_back(const Strip& item) {
    items.push_back(item);
    has_zeros |= anywhere(is_exactly(item, 0.0));
  }
};

/// The first `count` numbers of `a`, which runs through the lanes of each item in turn, times the
/// list that `b` has in each lane. That is a row of one matrix times 64 columns of another.
DotProduct<Strip> dot(const PackedNumbers<Strip>& a, const PackedNumbers<Strip>& b, size_t count);

}  // namespace kerncheck::oracle
