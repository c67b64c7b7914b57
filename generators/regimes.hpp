#pragma once

#include <span>
#include <string_view>

#include "core/numeric/dtype.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// A regime is a named distribution of input values, chosen to bring out one kind of fault. For
/// example, "large" catches a softmax that does not subtract its maximum. `fill` writes one row.
struct Regime {
  std::string_view name;
  std::string_view catches;
  void (*fill)(std::span<double> row, Random& random, const DTypeInfo& type);
};

/// Every regime, the simplest first. Choice sequences refer to a regime by its place in this list.
std::span<const Regime> all_regimes();
/// The place of the named regime in `all_regimes`. Throws InputError if there is none.
size_t find_regime(std::string_view name);

}  // namespace kerncheck
