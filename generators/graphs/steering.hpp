#pragma once

// Steers the program generator towards what a search has not yet tried.

#include <map>
#include <string>
#include <vector>

#include "core/graphs/program.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// A feature is a string that names one thing a step exercises: an op after another op, an op in
/// one spelling, or an op under one context.
namespace features {
std::string pair(const Step& earlier, std::string_view op);
std::string spelled(std::string_view op, std::string_view spelling);
std::string under(std::string_view op, std::string_view context);
}  // namespace features

/// Counts the features that a search has tried, and remembers those that led to findings. It gives
/// the generator weights that favour new features and make known bugs rare.
class Steering {
 public:
  /// Counts each feature of the program as tried.
  void note(const Program& program);
  /// Each call makes a feature rarer, but never rules it out, since it may hold another bug.
  void avoid(const std::string& feature);

  [[nodiscard]] bool has_tried(const std::string& feature) const {
    return tried_.contains(feature);
  }
  /// A weight that falls as a feature is tried or avoided.
  [[nodiscard]] double weight(const std::string& feature) const;
  /// The chance that a step is kept: 1 unless it has an avoided feature.
  [[nodiscard]] double keep_chance(const Program& program, size_t step) const;

 private:
  [[nodiscard]] double penalty(const std::string& feature) const;

  std::map<std::string, int64_t> tried_;
  std::map<std::string, double> avoided_;
};

/// A random index into `weights`, drawn in proportion to them.
size_t weighted(const std::vector<double>& weights, Random& random);

}  // namespace kerncheck
