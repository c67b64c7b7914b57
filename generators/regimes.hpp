#pragma once

#include <span>
#include <string_view>

#include "core/dtype.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// A kind of input that brings out a kind of fault. It fills one row at a time.
struct Regime {
  std::string_view name;
  std::string_view catches;
  void (*fill)(std::span<double> row, Random& random, const DTypeInfo& type);
};

/// The simplest comes first.
std::span<const Regime> all_regimes();
/// Its place among them. Throws InputError if there is none.
size_t find_regime(std::string_view name);

}  // namespace kerncheck
