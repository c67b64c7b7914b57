#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "core/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// Why a case's sizes and layouts cannot be run, if they cannot.
using Refusal = std::function<std::optional<std::string>(const Case&)>;

/// Turns any choices into a valid case. It does so in two steps, so that a caller can see what a
/// case will cost before paying for its contents.
class CaseGenerator {
 public:
  CaseGenerator(const Domain& domain, Refusal refusal)
      : domain_(domain), refusal_(std::move(refusal)) {}

  /// The first words are the dimensions, in the order of their declaration. Throws InputError if
  /// even the smallest case is refused.
  [[nodiscard]] Case draw_shapes(Choices& choices) const;
  void draw_contents(Case& test, Choices& choices) const;
  [[nodiscard]] Case draw(Choices& choices) const;

  /// How many words a case takes.
  [[nodiscard]] size_t length() const;

 private:
  [[nodiscard]] Case fitting_skeleton(Dims dims, size_t favourite) const;

  const Domain& domain_;
  Refusal refusal_;
};

}  // namespace kerncheck
