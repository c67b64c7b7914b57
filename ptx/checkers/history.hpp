#pragma once

#include <array>
#include <vector>

#include "ptx/checkers/clock.hpp"

namespace kerncheck::ptx {

/// One instruction's access to one cell.
struct Touch {
  Past past;
  uint32_t pc : 21 = 0;
  uint32_t thread : 10 = 0;  ///< The first, in its block.
  uint32_t block_only : 1 = 0;
  uint32_t older = 0;  ///< Another store that has not been overtaken, in a list of the checker's.
};

/// What has been done to a region, in cells as wide as every access so far allows.
class History {
 public:
  /// Strong accesses do not race with each other, so they are kept apart from plain ones.
  enum Strength : uint8_t { kPlain, kStrong };

  void reset(size_t bytes) {
    bytes_ = bytes;
    shift_ = kWidestShift;
    for (auto& cells : stores) cells.clear();
    for (auto& cells : loads) cells.clear();
  }

  [[nodiscard]] int shift() const { return shift_; }

  /// Splits the cells until each of `offsets`, which are or-ed together, starts one.
  void refine(uint32_t offsets) {
    const int shift = std::min(shift_, std::countr_zero(offsets));
    if (shift == shift_) return;
    for (auto& cells : stores) split(cells, shift_ - shift);
    for (auto& cells : loads) split(cells, shift_ - shift);
    shift_ = shift;
  }

  /// Each of the tables below is empty until it is opened.
  template <class Cell>
  void open(std::vector<Cell>& cells) const {
    if (cells.empty()) cells.resize(((bytes_ >> kWidestShift) + 1) << (kWidestShift - shift_));
  }

  std::array<std::vector<Touch>, 2> stores;
  /// All the loads since the last store, rounded up to one Past that may say too much.
  std::array<std::vector<Past>, 2> loads;

  static constexpr int kWidestShift = 4;

 private:
  template <class Cell>
  static void split(std::vector<Cell>& cells, int by) {
    cells.resize(cells.size() << by);
    for (size_t i = cells.size(); i-- > 0;) cells[i] = cells[i >> by];
  }

  size_t bytes_ = 0;
  int shift_ = kWidestShift;
};

}  // namespace kerncheck::ptx
