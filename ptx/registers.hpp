#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "ptx/program.hpp"

namespace kerncheck::ptx {

/// The load that first brought in an undefined value. With no region, it is a shuffle from
/// a lane that took no part; with no pc either, a register that was never set.
struct Origin {
  static constexpr uint32_t kNone = ~uint32_t{0};

  uint32_t pc = kNone;
  uint32_t region = kNone;
  bool from_gap = false;  ///< It read between the elements of a strided tensor.
  uint32_t race = kNone;  ///< The race that put it in doubt, by its checker's number.
};

inline constexpr Lanes<Mask> kLaneBits = [] {
  Lanes<Mask> bits{};
  for (int lane = 0; lane < kWarpSize; ++lane) bits[lane] = Mask{1} << lane;
  return bits;
}();

inline int first_lane(Mask mask) { return std::countr_zero(mask); }

template <class Visit>
void for_each_lane(Mask mask, Visit&& visit) {
  for (; mask != 0; mask &= mask - 1) visit(first_lane(mask));
}

template <class Test>
Mask lanes_where(Test&& test) {
  Mask mask = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) mask |= kLaneBits[lane] & (test(lane) ? ~0U : 0U);
  return mask;
}

inline uint64_t low_bits(int count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

/// A warp's registers, and which of their bits are undefined. Bits of a lane above its register's
/// width hold anything.
class Registers {
 public:
  /// Leaves every register undefined.
  void reset(const Program& program, const Row* constants);

  template <class Word>
  [[nodiscard]] const Word* lanes(Arg arg) const {
    return reinterpret_cast<const Word*>((arg.is_constant ? constants_ : rows_.data()) + arg.row);
  }

  [[nodiscard]] uint64_t get(Arg arg, int lane) const {
    return arg.is_wide() ? lanes<uint64_t>(arg)[lane] : lanes<uint32_t>(arg)[lane];
  }

  void set(Arg arg, int lane, uint64_t value) {
    if (arg.is_wide()) {
      reinterpret_cast<uint64_t*>(&rows_[arg.row])[lane] = value;
    } else {
      rows_[arg.row].lanes[lane] = static_cast<uint32_t>(value);
    }
  }

  template <class Word>
  void write(Arg arg, const Lanes<Word>& values, Mask mask) {
    auto* to = reinterpret_cast<Word*>(&rows_[arg.row]);
    if (mask == ~Mask{0}) {
      for (int lane = 0; lane < kWarpSize; ++lane) to[lane] = values[lane];
      return;
    }
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const Word chosen = (mask & kLaneBits[lane]) != 0 ? ~Word{0} : 0;
      to[lane] = (values[lane] & chosen) | (to[lane] & ~chosen);
    }
  }

  [[nodiscard]] Mask true_lanes(Arg predicate) const {
    const auto* values = lanes<uint32_t>(predicate);
    return lanes_where([&](int lane) { return (values[lane] & 1) != 0; });
  }

  [[nodiscard]] Mask undefined(Arg arg) const { return undefined_[arg.tag]; }
  void define(Arg arg, Mask mask) { undefined_[arg.tag] &= ~mask; }
  [[nodiscard]] uint64_t undefined_bits(Arg arg, int lane) const;
  [[nodiscard]] Origin origin(Arg arg, int lane) const;
  void set_undefined_bits(Arg arg, int lane, uint64_t bits, Origin origin);

  /// Copies values together with what is known of them.
  void copy(Arg to, Arg from, Mask mask);

  /// One of eight registers that a handler may use for itself.
  static Arg scratch(size_t index, uint8_t bits) {
    const auto row = static_cast<uint32_t>(1 + 2 * index);
    return {row, row, bits, false};
  }

 private:
  struct Shadow {
    Lanes<uint64_t> bits;
    Lanes<Origin> origins;
  };

  const Row* constants_ = nullptr;
  std::vector<Row> rows_;
  std::vector<Mask> undefined_;
  std::vector<Mask> shadowed_;  // Other undefined lanes were never set, and need no shadow.
  std::vector<Shadow> shadows_;
};

}  // namespace kerncheck::ptx
