#pragma once

#include "generators/cases.hpp"

namespace kerncheck {

/// Whether the domain's ranges allow tensors with more elements than a case that runs whole may
/// have.
bool allows_giant_cases(const Domain& domain);

/// Makes cases whose tensors pass 2^31 or 2^32 elements, or are as large as the domain allows. They
/// are dense, and their contents take no memory.
class GiantGenerator {
 public:
  GiantGenerator(const Domain& domain, Refusal refusal)
      : domain_(domain), refusal_(std::move(refusal)) {}

  /// How many turns it takes to have aimed at each boundary of each tensor, and at the top of each
  /// dimension.
  [[nodiscard]] int64_t turns_in_round() const;
  /// Sizes from which to grow the first cases: a few hundred each, as a real tensor's inner sizes
  /// are, or fewer if there are many.
  [[nodiscard]] Dims usual_sizes() const;
  /// Raises the sizes of an ordinary case towards this turn's aim. The result has no contents.
  [[nodiscard]] std::optional<Case> grow(const Dims& ordinary, int64_t turn, Random& random) const;
  /// The giant case with the allowed dimensions nearest below `wanted`, unless it is refused. It
  /// has no contents.
  [[nodiscard]] std::optional<Case> shaped(const Dims& wanted) const;
  /// Contents follow from the sizes alone. Throws Unsupported for a tensor whose values cannot
  /// repeat and are too many to hold.
  void fill(Case& test) const;

 private:
  [[nodiscard]] Case raise(Case test, const DimSpec& dim,
                           const std::function<bool(const Case&)>& is_enough) const;

  const Domain& domain_;
  Refusal refusal_;
};

}  // namespace kerncheck
