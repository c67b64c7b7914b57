#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/ops.hpp"
#include "oracle/tally.hpp"

namespace kerncheck::oracle {

/// A row of the left operand or a column of the right one, ready for dot products.
template <class N>
struct Line {
  std::vector<N> middles, radii;
  int grain = kAnyGrain;
  bool regular = true;
  bool has_width = false;

  Line(std::span<const Range<N>> values, int64_t first, int64_t step, int64_t count,
       const Arithmetic& rules) {
    middles.reserve(count);
    radii.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      const Range<N>& given = values[first + i * step];
      regular &= given.regular;
      const Range<N> value = given.regular ? given.widened_relatively(rules.operand) : Range<N>{};
      middles.push_back(value.middle());
      radii.push_back(value.radius());
      has_width |= !value.is_point();
      grain = std::min(grain, grain_of(value));
    }
  }

  [[nodiscard]] Tally<N> times(const Line& other) const {
    if (!regular || !other.regular) return {.unknown = true};
    const Dot<N> centre = dot(std::span<const N>(middles), std::span<const N>(other.middles));
    N width = 0;
    if (has_width) width = spread(radii, other.middles);
    if (other.has_width) width = width + spread(middles, other.radii);
    if (has_width && other.has_width) width = width + spread(radii, other.radii);
    const bool wide = has_width || other.has_width;
    return {.low = centre.sum - width,
            .high = centre.sum + width,
            .magnitudes = centre.magnitudes + width,
            .terms = static_cast<double>(wide ? std::ssize(middles) : centre.terms),
            .grain = wide ? kNoGrain : grain + other.grain,
            .accumulates = true,
            .has_products = true};
  }

 private:
  static N spread(std::span<const N> a, std::span<const N> b) { return dot(a, b).magnitudes; }
};

template <class N>
std::vector<Tally<N>> matmul(const MatmulShape& shape, std::span<const Range<N>> left,
                             std::span<const Range<N>> right, const Arithmetic& rules) {
  const auto [m, k, n] = std::array{shape.m, shape.k, shape.n};
  const auto lefts = broadcast_map(shape.left_batch, shape.batch).positions();
  const auto rights = broadcast_map(shape.right_batch, shape.batch).positions();
  std::vector<Tally<N>> result;
  result.reserve(element_count(shape.result));
  for (size_t batch = 0; batch < lefts.size(); ++batch) {
    std::vector<Line<N>> columns;
    columns.reserve(n);
    for (int64_t j = 0; j < n; ++j)
      columns.emplace_back(right, rights[batch] * k * n + j, n, k, rules);
    for (int64_t i = 0; i < m; ++i) {
      const Line<N> row(left, (lefts[batch] * m + i) * k, 1, k, rules);
      for (const Line<N>& column : columns) result.push_back(row.times(column));
    }
  }
  return result;
}

}  // namespace kerncheck::oracle
