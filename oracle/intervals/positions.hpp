#pragma once

// Names the elements that the lanes of a strip stand for.

#include <vector>

#include "core/tensor/tensor.hpp"
#include "oracle/numbers/strip.hpp"

namespace kerncheck::oracle {

/// The row-major positions of up to 64 elements. They are evenly spaced, unless they are listed.
struct Positions {
  int64_t first = 0, count = 0, step = 1;
  std::vector<int64_t> listed;

  /// As many as fit in a strip, of `length` evenly spaced elements from the `skipped`th on.
  static Positions along(int64_t start, int64_t step, int64_t length, int64_t skipped) {
    return {start + skipped * step, std::min(Strip::kLanes, length - skipped), step};
  }

  int64_t operator[](int64_t lane) const {
    return listed.empty() ? first + lane * step : listed[lane];
  }
  [[nodiscard]] bool are_adjacent() const { return listed.empty() && step == 1; }
  [[nodiscard]] bool are_all_one() const { return listed.empty() && step == 0; }
  bool operator==(const Positions&) const = default;
};

/// What a rule is asked for: one element, or a strip of them.
template <class N>
using At = std::conditional_t<kIsStrip<N>, const Positions&, int64_t>;

/// How many elements an N stands for, and how many of them a row of `length` elements takes.
template <class N>
inline constexpr int64_t kWidth = kIsStrip<N> ? Strip::kLanes : 1;
template <class N>
int64_t items_in(int64_t length) {
  return (length + kWidth<N> - 1) / kWidth<N>;
}

/// Where the `item`th N of a row lies.
template <class N>
auto item_of(const Rows& rows, int64_t start, int64_t item) {
  if constexpr (kIsStrip<N>) {
    return Positions::along(start, rows.step, rows.length, item * Strip::kLanes);
  } else {
    return start + item * rows.step;
  }
}

/// Where elements come from in the source of a map.
inline int64_t mapped(const IndexMap& map, int64_t position) { return map.at(position); }
Positions mapped(const IndexMap& map, const Positions& positions);

/// Elements of a tensor. Spare lanes repeat the first, so that they take no path of their own.
Strip read_strip(const Tensor& tensor, const Positions& positions);

}  // namespace kerncheck::oracle
