#pragma once

#include <cstddef>
#include <cstdint>

#include "core/util/random.hpp"

namespace kerncheck::ptx {

/// Makes every choice that the hardware would make by itself, such as which warp runs next and when
/// a copy ends. The choices are drawn from a case's seed, so a finding repeats. With a seed of
/// zero, blocks and warps go in order, and a copy ends after the round in which it began.
class Schedule {
 public:
  /// A turn ends after this many backward branches at most, so that a spinning warp starves no
  /// other.
  static constexpr int kLongTurn = 256;

  /// The order in which the warps of a block each get one turn, and how long a turn is.
  struct Round {
    size_t warps;
    size_t first = 0;
    bool backwards = false;
    int loops = kLongTurn;

    [[nodiscard]] size_t warp_at(size_t turn) const {
      return (first + (backwards ? warps - turn : turn)) % warps;
    }
  };

  Schedule() : Schedule(0) {}
  explicit Schedule(uint64_t seed)
      : random_(seed), is_plain_(seed == 0), holds_stores_(seed % 2 == 1) {
    if (is_plain_) return;
    reverses_blocks_ = random_.one_in(2);
    has_short_turns_ = random_.one_in(2);
    copy_rounds_ = random_.below(3) * 4;
  }

  [[nodiscard]] bool reverses_blocks() const { return reverses_blocks_; }

  /// See StoreBuffer.
  [[nodiscard]] bool holds_stores() const { return holds_stores_; }

  /// Where several lanes store to one address, whether the first lane's value stays, or the last's.
  [[nodiscard]] bool first_lane_wins() const { return has_short_turns_; }

  Round next_round(size_t warps) {
    if (is_plain_) return {warps};
    return {warps, any_of(warps), random_.one_in(2),
            has_short_turns_ ? 1 + static_cast<int>(random_.skewed_below(kLongTurn)) : kLongTurn};
  }

  [[nodiscard]] bool copies_end_at_once() const { return !is_plain_ && copy_rounds_ == 0; }
  /// Whether one more copy ends after this round.
  bool ends_copy() { return copy_rounds_ == 0 || random_.one_in(copy_rounds_); }
  size_t any_of(size_t count) { return is_plain_ ? 0 : random_.below(static_cast<int64_t>(count)); }

 private:
  Random random_;
  bool is_plain_;
  bool holds_stores_;
  bool reverses_blocks_ = false;
  bool has_short_turns_ = false;
  int64_t copy_rounds_ = 0;
};

}  // namespace kerncheck::ptx
