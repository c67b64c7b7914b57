#pragma once

#include "oracle/tally.hpp"

namespace kerncheck::oracle {

/// One side of a dot product: a row or column of a matrix, a filter, or a patch of an image.
template <class N>
struct Line {
  Packed<N> middles, radii;  ///< There are no radii while every element is a point.
  int grain = kAnyGrain;
  double largest = 0;
  double padded = 0;  ///< The most that a subnormal element counts as; see `alignment_with`.
  bool regular = true;

  /// `element(i)` gives each range in turn, and then `least(i)` the smallest normal of its format.
  template <class Element, class Least>
  Line(int64_t count, const Arithmetic& rules, Element&& element, Least&& least) {
    middles.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      const Range<N> given = element(i);
      regular &= given.regular;
      const Range<N> value = given.regular ? given.widened_relatively(rules.operand) : Range<N>{};
      if (has_width() || !value.is_point()) {
        while (std::ssize(radii.items) < i) radii.push_back(N(0));
        radii.push_back(value.radius());
      }
      middles.push_back(value.middle());
      grain = std::min(grain, grain_of(value));
      const double size = std::max(-nearest(value.low), nearest(value.high));
      largest = std::max(largest, size);
      if (const double normal = least(i); size > 0 && nearest(value.smallest()) < normal)
        padded = std::max(padded, normal);
    }
  }

  /// What a line of this length may take, for a Memo.
  static double bytes(int64_t count) {
    return sizeof(Line) + 2.0 * static_cast<double>(count) * sizeof(middles.items[0]);
  }
  [[nodiscard]] bool has_width() const { return !radii.items.empty(); }

  /// How far the exact dot product may lie from that of the middles.
  [[nodiscard]] N width_with(const Line& other) const {
    const size_t count = middles.items.size();
    N width = 0;
    if (has_width()) width = dot(radii, other.middles, count).magnitudes;
    if (other.has_width()) width = width + dot(middles, other.radii, count).magnitudes;
    if (has_width() && other.has_width()) width = width + dot(radii, other.radii, count).magnitudes;
    return width;
  }

  /// A tensor core cuts each term of a step to `unit` of the largest product, and takes a subnormal
  /// operand for the smallest normal one when it finds that. This bounds what is lost by it.
  [[nodiscard]] double alignment_with(const Line& other, double unit) const {
    if (largest == 0 || other.largest == 0) return 0;
    return 2 * static_cast<double>(middles.items.size()) * unit *
           (padded * std::max(other.largest, other.padded) + other.padded * largest);
  }

  [[nodiscard]] Tally<N> times(const Line& other, double unit) const {
    if (!regular || !other.regular) return {.unknown = true};
    const Dot<N> centre = dot(middles, other.middles, middles.items.size());
    const N width = width_with(other);
    const bool wide = has_width() || other.has_width();
    const double lost = alignment_with(other, unit);
    const N radius = lost == 0 ? width : width + N(lost);
    return {.low = centre.sum - radius,
            .high = centre.sum + radius,
            .magnitudes = centre.magnitudes + width,
            .terms = static_cast<double>(wide ? std::ssize(middles.items) : centre.terms),
            .grain = wide || lost > 0 ? kNoGrain : grain + other.grain,
            .accumulates = true,
            .has_products = true};
  }
};

}  // namespace kerncheck::oracle
