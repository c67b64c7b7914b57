#pragma once

#include <span>

#include "oracle/range.hpp"

namespace kerncheck::oracle {

/// A comparison may flush its operands, and so take zeros and subnormals for equal. What is then
/// picked among them need not be flushed, so a result that small may be any of them.
template <class N>
Range<N> with_flushed_ties(Range<N> picked, std::span<const Range<N>> operands,
                           const Arithmetic& rules) {
  const N tiny = rules.tiny;
  const auto is_small = [&](const Range<N>& x) { return !x.is_nan() && less(x.smallest(), tiny); };
  if (!is_small(picked)) return picked;
  for (const Range<N>& x : operands) {
    if (is_small(x)) picked = hull(picked, Range<N>::between(max(x.low, -tiny), min(x.high, tiny)));
  }
  return picked;
}

}  // namespace kerncheck::oracle
