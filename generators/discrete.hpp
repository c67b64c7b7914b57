#pragma once

#include <span>
#include <string_view>

#include "core/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// A regime for tensors that are no measurements: indices, masks and scales.
struct Pattern {
  /// One row to fill.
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

std::span<const Pattern> all_patterns();
/// Null if the tensor takes an ordinary regime this time.
const Pattern* draw_pattern(const TensorSpec& spec, Random& random);

/// Makes each row rise, and hold no value twice, if the spec says so.
void put_in_order(const TensorSpec& spec, Tensor& tensor);

}  // namespace kerncheck
