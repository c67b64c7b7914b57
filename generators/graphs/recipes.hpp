#pragma once

#include <string_view>
#include <vector>

#include "generators/graphs/program_builder.hpp"

namespace kerncheck {

/// Tells the program generator how to add one op to an operand `x`: `apply` draws valid options and
/// any further inputs. Recipes are drawn in proportion to `weight`.
struct OpRecipe {
  /// Throws UnsuitableOp.
  using Apply = void (*)(ProgramBuilder& builder, std::string_view op, size_t x);
  /// The dtypes that the operand may have. Only movement takes floats of 8 bits or fewer.
  enum class Takes : uint8_t { anything, numbers, floats, flags, codes };

  std::string_view op;
  Apply apply;
  Takes takes;
  double weight;
  /// The weight in tall programs. It favours products and reductions, which compilers tile.
  double tall_weight;

  [[nodiscard]] bool suits(DType dtype) const;
};

const std::vector<OpRecipe>& all_recipes();

void add_movement_recipes(std::vector<OpRecipe>& recipes);
void add_arithmetic_recipes(std::vector<OpRecipe>& recipes);

}  // namespace kerncheck
