#include "generators/graphs/steering.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

namespace kerncheck {
namespace {

constexpr double kUntried = 4;
constexpr double kRarest = 0.02;

std::vector<std::string> features_of(const Program& program, size_t number) {
  const Step& step = program.steps[number];
  std::vector all{features::spelled(step.op, step.spelling), features::under(step.op, step.context),
                  features::under("", step.context)};
  for (const size_t input : step.inputs)
    all.push_back(features::pair(program.steps[input], step.op));
  return all;
}

}  // namespace

std::string features::pair(const Step& earlier, std::string_view op) {
  return fmt::format("{}>{}", earlier.op, op);
}
std::string features::spelled(std::string_view op, std::string_view spelling) {
  return fmt::format("{}/{}", op, spelling);
}
std::string features::under(std::string_view op, std::string_view context) {
  return fmt::format("{}@{}", op, context);
}

void Steering::note(const Program& program) {
  for (size_t step = 0; step < program.steps.size(); ++step) {
    if (program.steps[step].is_leaf()) continue;
    for (const std::string& feature : features_of(program, step)) ++tried_[feature];
  }
}

void Steering::avoid(const std::string& feature) {
  avoided_[feature] = std::max(penalty(feature) / 4, kRarest);
}

double Steering::penalty(const std::string& feature) const {
  const auto found = avoided_.find(feature);
  return found == avoided_.end() ? 1 : found->second;
}

double Steering::weight(const std::string& feature) const {
  const auto found = tried_.find(feature);
  return penalty(feature) * (found == tried_.end() ? kUntried : 1 / std::sqrt(found->second));
}

double Steering::keep_chance(const Program& program, size_t step) const {
  double chance = 1;
  for (const std::string& feature : features_of(program, step))
    chance = std::min(chance, penalty(feature));
  return chance;
}

size_t weighted(const std::vector<double>& weights, Random& random) {
  double left = random.uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  size_t place = 0;
  for (; place + 1 < weights.size() && left >= weights[place]; ++place) left -= weights[place];
  return place;
}

}  // namespace kerncheck
