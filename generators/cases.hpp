#pragma once

// Generates the cases of a kernel or a function from choice sequences; see generators/choices.hpp.

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "core/domain/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// Returns the reason why a case's sizes and layouts cannot be run, or nothing if they can.
using Refusal = std::function<std::optional<std::string>(const Case&)>;

/// Turns any choice sequence into a valid case of a Domain. Shapes and contents are drawn in two
/// steps, so that a caller can see what a case will cost before paying for its contents.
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

  /// Random choices for `draw_contents` that give every tensor this regime.
  [[nodiscard]] std::vector<uint64_t> content_words(size_t regime, Random& random) const;

  /// How many words a case takes.
  [[nodiscard]] size_t length() const;
  /// How many words `draw_shapes` takes.
  [[nodiscard]] size_t shape_words() const;

 private:
  [[nodiscard]] Case fitting_skeleton(Dims dims, size_t favourite) const;

  const Domain& domain_;
  Refusal refusal_;
};

/// Makes random choice sequences whose regime goes round a list, so that even a few cases cover
/// every regime on the list.
class RegimeCycle {
 public:
  /// An empty `regimes` means all of them, and then in every other round the tensors of a case may
  /// have different regimes.
  RegimeCycle(const CaseGenerator& generator, std::vector<size_t> regimes, uint64_t seed);

  /// A new random sequence at every call. `turn` selects only the regime.
  std::vector<uint64_t> words(size_t turn);

 private:
  std::vector<size_t> regimes_;
  bool mixes_;
  Random random_;
  size_t first_, length_;
};

}  // namespace kerncheck
