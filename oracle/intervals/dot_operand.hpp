#pragma once

#include "oracle/intervals/open_sum.hpp"

namespace kerncheck::oracle {

/// One side of a dot product: a row or column of a matrix, a filter, or a patch of an image. Its
/// elements' ranges are stored as midpoints and radii, so that `times` can bound the product with a
/// few plain dot products.
///
/// With strips, the right side holds 64 columns, one in each lane. The left side holds one row,
/// which runs through the lanes, and so needs `join_lanes`.
template <class N>
struct DotOperand {
  using Real = Plain<N>;

  PackedNumbers<N> middles, radii;  ///< There are no radii while every element is a point.
  Real grain = kAnyGrain;           ///< The least `grain_of` among the elements.
  Real largest = 0;
  Real padded = 0;  ///< The most that a subnormal element counts as; see `alignment_with`.
  Real peak = 0;    ///< See LinearOperand::Element.
  decltype(less(N(), N())) is_wide = false;  ///< Some element is not a point.
  bool regular = true;

  /// `element(i)` gives each range in turn, and then `least(i)` the smallest normal of its format.
  template <class Element, class Least>
  DotOperand(int64_t count, const ErrorModel& model, Element&& element, Least&& least) {
    middles.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      Range<N> value = element(i);
      regular &= value.regular;
      if (!value.regular) value = {};
      if (model.operand != 0) value = value.widened_relatively(model.operand);
      is_wide = is_wide || !value.points();
      if (anywhere(is_wide)) {
        while (std::ssize(radii.items) < i) radii.push_back(N(0));
        radii.push_back(value.radius());
      }
      middles.push_back(value.middle());
      grain = min(grain, grain_of(value));
      const Real size = max(-nearest(value.low), nearest(value.high));
      largest = max(largest, size);
      if (const double normal = least(i); normal > 0) {
        const auto is_subnormal = less(0.0, size) && less(nearest(value.smallest()), normal);
        padded = select(is_subnormal, max(padded, normal), padded);
      }
    }
  }

  void join_lanes() {
    grain = min_across(grain);
    largest = max_across(largest);
    padded = max_across(padded);
    peak = max_across(peak);
    is_wide = anywhere(is_wide);
  }

  /// The most memory that an operand of this length takes, for a RowCache.
  static double bytes(int64_t count) {
    return sizeof(DotOperand) + 2.0 * static_cast<double>(count) * sizeof(middles.items[0]);
  }
  [[nodiscard]] bool has_width() const { return !radii.items.empty(); }

  /// How far the exact dot product may lie from that of the middles.
  [[nodiscard]] N width_with(const DotOperand& other) const {
    const size_t count = other.middles.items.size();
    N width = 0;
    if (has_width()) width = dot(radii, other.middles, count).magnitudes;
    if (other.has_width()) width = width + dot(middles, other.radii, count).magnitudes;
    if (has_width() && other.has_width()) width = width + dot(radii, other.radii, count).magnitudes;
    return width;
  }

  /// A tensor core cuts each term of a step to `unit` of the largest product, and takes a subnormal
  /// operand for the smallest normal one when it finds that. This bounds what is lost by it.
  [[nodiscard]] Real alignment_with(const DotOperand& other, double unit) const {
    if (!anywhere(less(0.0, padded) || less(0.0, other.padded))) return 0;
    const Real lost = (padded * max(other.largest, other.padded) + other.padded * largest) *
                      (2 * static_cast<double>(other.middles.items.size()) * unit);
    return select(less(0.0, min(largest, other.largest)), lost, Real(0));
  }

  /// The dot product, as an open sum. `unit` is TensorCoreModel::unit.
  [[nodiscard]] OpenSum<N> times(const DotOperand& other, double unit) const {
    if (!regular || !other.regular) return {.unknown = true};
    const auto count = static_cast<double>(other.middles.items.size());
    const DotProduct<N> centre = dot(middles, other.middles, other.middles.items.size());
    const N width = width_with(other);
    const auto wide = is_wide || other.is_wide;
    const Real lost = alignment_with(other, unit);
    const auto loses = less(0.0, lost);
    const N radius = anywhere(loses) ? width + lost : width;
    const bool regroups = anywhere(less(0.0, peak) || less(0.0, other.peak));
    return {
        .low = centre.sum - radius,
        .high = centre.sum + radius,
        .magnitudes = centre.magnitudes + width,
        .terms = select(wide, Real(count), centre.terms),
        .grain = select(wide || loses, Real(kNoGrain), grain_of_product(grain, other.grain)),
        .accumulates = true,
        .has_products = true,
        .has_factors = regroups,
        .regroups = regroups,
        .peak = max(max(peak, largest), 1.0) * count * max(max(other.peak, other.largest), 1.0)};
  }
};

}  // namespace kerncheck::oracle
