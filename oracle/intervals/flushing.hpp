#pragma once

#include <span>

#include "oracle/intervals/range.hpp"

namespace kerncheck::oracle {

/// Widens the result of a maximum, a clamp or a sort to allow for flush-to-zero. A comparison that
/// flushes takes zeros and subnormals for equal, yet may return either operand unflushed. So if
/// `picked` is that small, any operand that is that small may be the result.
template <class N>
Range<N> with_flushed_ties(Range<N> picked, std::span<const Range<N>> operands,
                           const ErrorModel& model) {
  const double tiny = model.tiny;
  const auto is_small = [&](const Range<N>& x) { return !x.is_nan() && less(x.smallest(), tiny); };
  const auto may_tie = is_small(picked);
  if (!anywhere(may_tie)) return picked;
  for (const Range<N>& x : operands) {
    picked = choose(
        may_tie && is_small(x),
        [&] { return hull(picked, Range<N>{max(x.low, -tiny), min(x.high, tiny)}); },
        [&] { return picked; });
  }
  return picked;
}

}  // namespace kerncheck::oracle
