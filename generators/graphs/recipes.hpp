#pragma once

#include <string_view>
#include <vector>

#include "generators/graphs/draft.hpp"

namespace kerncheck {

/// How to apply an op to an operand: it draws the options and any further inputs.
struct Recipe {
  /// Throws Misfit.
  using Apply = void (*)(Draft& draft, std::string_view op, size_t x);
  /// The dtypes that the operand may have. Only movement takes floats of 8 bits or fewer.
  enum class Takes : uint8_t { anything, numbers, floats, flags, codes };

  std::string_view op;
  Apply apply;
  Takes takes;
  double weight;
  double tall_weight;  ///< Compilers tile products and reductions, and so those count for more.

  [[nodiscard]] bool suits(DType dtype) const;
};

const std::vector<Recipe>& all_recipes();

void add_movement_recipes(std::vector<Recipe>& recipes);
void add_arithmetic_recipes(std::vector<Recipe>& recipes);

}  // namespace kerncheck
