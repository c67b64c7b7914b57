#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/program.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// Names for what a step tries out.
namespace features {
std::string pair(const Step& earlier, std::string_view op);
std::string spelled(std::string_view op, std::string_view spelling);
std::string under(std::string_view op, std::string_view context);
}  // namespace features

/// What a search has tried, and where it has already found something.
class Steering {
 public:
  void note(const Program& program);
  /// Each call makes a feature rarer, but never rules it out, since it may hold another bug.
  void avoid(const std::string& feature);

  [[nodiscard]] bool has_tried(const std::string& feature) const {
    return tried_.contains(feature);
  }
  /// A weight that falls as a feature is tried or avoided.
  [[nodiscard]] double appeal(const std::string& feature) const;
  /// The chance that a step is kept: 1 unless it has an avoided feature.
  [[nodiscard]] double welcome(const Program& program, size_t step) const;

 private:
  [[nodiscard]] double penalty(const std::string& feature) const;

  std::map<std::string, int64_t> tried_;
  std::map<std::string, double> avoided_;
};

/// A place among `weights`, by those weights.
size_t weighted(const std::vector<double>& weights, Random& random);

}  // namespace kerncheck
