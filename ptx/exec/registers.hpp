#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "ptx/decode/decoded_kernel.hpp"
#include "ptx/device/origin.hpp"

namespace kerncheck::ptx {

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

/// A warp's registers, with which of their bits are undefined and where those came from. Bits of a
/// lane above its register's width hold anything.
class Registers {
 public:
  /// Leaves every register undefined.
  void reset(const DecodedKernel& kernel, const Row* constants);

  template <class Word>
  [[nodiscard]] const Word* lanes(Arg arg) const {
    return reinterpret_cast<const Word*>(bases_[arg.is_constant ? 1 : 0] + arg.row);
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

  /// Gives each lane of `mask` the value `value(lane)`, which may read the same lane of any
  /// register. It is asked for the other lanes too.
  template <class Word, class Value>
  void write_each(Arg arg, Mask mask, const Value& value) {
    auto* to = reinterpret_cast<Word*>(&rows_[arg.row]);
    if (mask == ~Mask{0}) {
#pragma GCC ivdep
      for (int lane = 0; lane < kWarpSize; ++lane) to[lane] = value(lane);
      return;
    }
#pragma GCC ivdep
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const Word chosen = (mask & kLaneBits[lane]) != 0 ? ~Word{0} : 0;
      to[lane] = (value(lane) & chosen) | (to[lane] & ~chosen);
    }
  }

  template <class Word>
  void write(Arg arg, const Lanes<Word>& values, Mask mask) {
    write_each<Word>(arg, mask, [&](int lane) { return values[lane]; });
  }

  /// A register, to be filled in place.
  template <class Word>
  Lanes<Word>& whole(Arg arg) {
    return *reinterpret_cast<Lanes<Word>*>(&rows_[arg.row]);
  }

  [[nodiscard]] Mask true_lanes(Arg predicate) const {
    const auto* values = lanes<uint32_t>(predicate);
#ifdef __SSE2__
    // Every branch waits for this, and a compiler does not find the instruction that gathers sign
    // bits.
    const auto four = [&](int first) {
      return _mm_slli_epi32(_mm_load_si128(reinterpret_cast<const __m128i*>(values + first)), 31);
    };
    const auto sixteen = [&](int first) -> Mask {
      return _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(four(first), four(first + 4)),
                                               _mm_packs_epi32(four(first + 8), four(first + 12))));
    };
    return sixteen(0) | sixteen(16) << 16;
#else
    return lanes_where([&](int lane) { return (values[lane] & 1) != 0; });
#endif
  }

  [[nodiscard]] Mask undefined(Arg arg) const { return undefined_[arg.shadow_row]; }
  void define(Arg arg, Mask mask) { undefined_[arg.shadow_row] &= ~mask; }
  /// If these lanes of all that `run` reads are defined, defines what it writes and returns true.
  bool define_results(const FusedRun& run, const uint32_t* lists, Mask mask) {
    const uint32_t* rows = lists + run.first;
    Mask* undefined = undefined_.data();
    Mask any = 0;
    for (const uint32_t* end = rows + run.reads; rows < end; ++rows) any |= undefined[*rows];
    if ((any & mask) != 0) return false;
    for (const uint32_t* end = rows + run.writes; rows < end; ++rows) undefined[*rows] &= ~mask;
    return true;
  }

  [[nodiscard]] uint64_t undefined_bits(Arg arg, int lane) const;
  [[nodiscard]] Origin origin(Arg arg, int lane) const;
  void set_undefined_bits(Arg arg, int lane, uint64_t bits, Origin origin);

  /// Copies values together with their undefined bits and origins.
  void copy(Arg to, Arg from, Mask mask);

  /// One of eight registers that a handler may use for itself.
  static Arg scratch(size_t index, uint8_t bits) {
    const auto row = static_cast<uint32_t>(1 + 2 * index);
    return {row, row, bits, false};
  }

 private:
  /// For one register: the undefined bits of each lane, and their origin.
  struct Shadow {
    Lanes<uint64_t> bits;
    Lanes<Origin> origins;
  };

  std::array<const Row*, 2> bases_{};  // The rows, and the constants.
  std::vector<Row> rows_;
  std::vector<Mask> undefined_;
  std::vector<Mask> shadowed_;  // Other undefined lanes were never set, and need no shadow.
  std::vector<Shadow> shadows_;
};

}  // namespace kerncheck::ptx
