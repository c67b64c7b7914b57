#pragma once

// Each operation on a Strip passes over its 64 lanes in memory, so a rule of a hundred operations
// spends its time on loads and stores. This runs such a rule four lanes at a time instead, on
// StripPart, where its values stay in registers. The rule is the same template, and gives the same
// numbers.

#include "oracle/intervals/lanes.hpp"

#ifdef __x86_64__
#include "oracle/numbers/strip_part.hpp"
#endif

namespace kerncheck::oracle {

#ifdef __x86_64__
inline const bool kHasStripParts = (__builtin_cpu_init(), __builtin_cpu_supports("avx2"));

KERNCHECK_PART void load_part(StripPart& part, const Strip& strip, int64_t first) {
  part.lanes = _mm256_load_pd(&strip[first]);
}

/// The lanes from `first` on of a range, an open sum or an open product.
template <template <class> class T>
T<StripPart> part_of(const T<Strip>& whole, int64_t first) {
  T<StripPart> part;
  Parts<T<StripPart>>::flags(part) = Parts<T<Strip>>::flags(whole);
  for_each_number(part, whole,
                  [first](StripPart& own, const Strip& strip) { load_part(own, strip, first); });
  return part;
}

template <class Rule, class... Inputs>
[[gnu::target("avx2"), gnu::flatten, gnu::noinline]] Range<Strip> by_parts(
    const Rule& rule, const Inputs&... inputs) {
  Range<Strip> result{Strip(Strip::Unset{}), Strip(Strip::Unset{})};
  for (int64_t first = 0; first < Strip::kLanes; first += StripPart::kLanes) {
    const Range<StripPart> part = rule(part_of(inputs, first)...);
    _mm256_store_pd(&result.low[first], part.low.lanes);
    _mm256_store_pd(&result.high[first], part.high.lanes);
  }
  return result;
}
#endif

/// Gives `rule(inputs...)`. Each input is a range, an open sum or an open product of N. The rule
/// must take those of any number type, and return a range in which no lane depends on another.
template <class N, class Rule, template <class> class... T>
Range<N> in_registers(const Rule& rule, const T<N>&... inputs) {
#ifdef __x86_64__
  if constexpr (std::is_same_v<N, Strip>) {
    if (kHasStripParts && (Parts<T<N>>::is_regular(inputs) && ...))
      return by_parts(rule, inputs...);
  }
#endif
  return rule(inputs...);
}

/// The range of an open sum or an open product.
template <class N, template <class> class T>
Range<N> closed(const T<N>& open, const ErrorModel& model) {
  return in_registers<N>([&](const auto& own) { return own.to_range(model); }, open);
}

}  // namespace kerncheck::oracle
