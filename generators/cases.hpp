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

  /// For each dimension, the first choices of a case that has it at the top of its range.
  [[nodiscard]] std::vector<std::vector<uint64_t>> largest_sizes() const;

  /// How many words a case takes.
  [[nodiscard]] size_t length() const;
  /// How many of them come before the contents.
  [[nodiscard]] size_t shape_words() const;

 private:
  [[nodiscard]] Case fitting_skeleton(Dims dims, size_t favourite) const;

  const Domain& domain_;
  Refusal refusal_;
};

/// Random choices that take the regimes in turn.
class RegimeCycle {
 public:
  /// With no `regimes` it takes all, and in every other round lets a case's tensors mix them.
  RegimeCycle(const CaseGenerator& generator, std::vector<size_t> regimes, uint64_t seed);

  /// Other words at every call, also for the same turn.
  std::vector<uint64_t> words(size_t turn);

 private:
  std::vector<size_t> regimes_;
  bool mixes_;
  Random random_;
  size_t first_, length_;
};

}  // namespace kerncheck
