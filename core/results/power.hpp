#pragma once

#include <map>
#include <string>

namespace kerncheck {

/// How small an error one case would have shown in one output.
struct Sensitivity {
  /// An error this large shows nothing: zeros, or twice the right values, would have passed too.
  static constexpr double kBlind = 1;

  /// A relative error of this size would have been caught in half of the non-zero elements.
  double error = kBlind;
  std::string sizes;            ///< Of the case, as in "rows=1, cols=33".
  bool is_statistical = false;  ///< The figure is that of the comparison with simulated rounding.

  [[nodiscard]] bool is_blind() const { return error >= kBlind; }
};

/// The power of a pass: how small an error in one output it would have caught, at which sizes. Only
/// ordinary inputs count, since a constant or a sparse input can be tightly bounded where no real
/// one is.
struct Power {
  /// The most sensitive case in each class of sizes, by the bit length of the case's work.
  std::map<int, Sensitivity> by_size;

  void add(int size_class, const Sensitivity& seen);
  void merge(const Power& other);

  /// The most sensitive case of all, and the largest case that was not blind. Null if all were
  /// blind.
  [[nodiscard]] const Sensitivity* best() const;
  [[nodiscard]] const Sensitivity* largest() const;
};

}  // namespace kerncheck
