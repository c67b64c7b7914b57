#pragma once

// Generates the values of tensors that have structure: indices, masks, scales, and sorted or unique
// rows.

#include <span>
#include <string_view>

#include "core/domain/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// A named way to fill an index, mask or scale tensor. It is to those tensors what a Regime is to
/// ordinary data, and `catches` names the faults that it brings out.
struct DiscreteRegime {
  /// One row for `fill` to write, with the values that are allowed in it.
  struct Row {
    std::span<double> values;
    int64_t number;    ///< Within its matrix.
    double low, high;  ///< The allowed values.
  };

  Role role;
  std::string_view name;
  std::string_view catches;
  void (*fill)(const Row& row, Random& random);
};

std::span<const DiscreteRegime> all_discrete_regimes();
/// Null if the tensor takes an ordinary regime this time.
const DiscreteRegime* draw_discrete_regime(const TensorSpec& spec, Random& random);

/// Makes each row rise, and hold no value twice, if the spec says so.
void put_in_order(const TensorSpec& spec, Tensor& tensor);

}  // namespace kerncheck
