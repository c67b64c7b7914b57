#pragma once

#include "oracle/tally.hpp"

namespace kerncheck::oracle {

/// One side of a dot product: a row or column of a matrix, a filter, or a patch of an image.
template <class N>
struct Line {
  Packed<N> middles, radii;  ///< There are no radii while every element is a point.
  int grain = kAnyGrain;
  double largest = 0;
  bool regular = true;

  /// `element(i)` gives each range in turn.
  template <class Element>
  Line(int64_t count, const Arithmetic& rules, Element&& element) {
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
      largest = std::max({largest, -nearest(value.low), nearest(value.high)});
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

  [[nodiscard]] Tally<N> times(const Line& other) const {
    if (!regular || !other.regular) return {.unknown = true};
    const Dot<N> centre = dot(middles, other.middles, middles.items.size());
    const N width = width_with(other);
    const bool wide = has_width() || other.has_width();
    return {.low = centre.sum - width,
            .high = centre.sum + width,
            .magnitudes = centre.magnitudes + width,
            .terms = static_cast<double>(wide ? std::ssize(middles.items) : centre.terms),
            .grain = wide ? kNoGrain : grain + other.grain,
            .accumulates = true,
            .has_products = true};
  }
};

}  // namespace kerncheck::oracle
