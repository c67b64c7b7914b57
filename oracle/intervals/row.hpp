#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "oracle/intervals/range.hpp"

namespace kerncheck::oracle {

/// The ranges of one row's elements, singly or in strips, with the reductions that rules need.
/// With strips, a reduction gives its result in every lane.
template <class N>
struct Row {
  std::vector<Range<N>> items;
  int64_t length = 0;  ///< In elements, so without the last strip's spare lanes.

  /// A row as long as this one, of what `function` makes of each item.
  template <class Function>
  [[nodiscard]] Row map(Function&& function) const {
    Row result{.length = length};
    result.items.reserve(items.size());
    for (const Range<N>& item : items) result.items.push_back(function(item));
    return result;
  }
  [[nodiscard]] Row filled(const Range<N>& value) const {
    return map([&](const Range<N>&) { return value; });
  }
  [[nodiscard]] bool is_regular() const { return std::ranges::all_of(items, &Range<N>::regular); }

  template <class Term>
  [[nodiscard]] N sum(Term&& term) const {
    N total = fold(0, term, [](const N& a, const N& b) { return a + b; });
    if constexpr (kIsStrip<N>) return sum_across(total);
    return total;
  }

  template <class Term>
  [[nodiscard]] N greatest(Term&& term) const {
    N most = fold(-kInfinity, term, [](const N& a, const N& b) { return max(a, b); });
    if constexpr (kIsStrip<N>) return max_across(most);
    return most;
  }

 private:
  template <class Term, class Combine>
  N fold(double neutral, Term& term, Combine combine) const {
    N result = neutral;
    for (const Range<N>& item : items) {
      if constexpr (kIsStrip<N>) {
        if (&item == &items.back() && length % Strip::kLanes != 0) {
          const LaneMask used = LaneMask::first(length % Strip::kLanes);
          return combine(result, select(used, std::invoke(term, item), neutral));
        }
      }
      result = combine(result, std::invoke(term, item));
    }
    return result;
  }
};

}  // namespace kerncheck::oracle
