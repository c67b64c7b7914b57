#include "core/graphs/program.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace kerncheck {
namespace {

std::string written(const Option& option) {
  if (const auto* word = std::get_if<std::string>(&option)) return fmt::format("'{}'", *word);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&option)) return bracketed(*list);
  return std::to_string(std::get<int64_t>(option));
}

std::vector<size_t> with_ancestors(const std::vector<Step>& steps, std::vector<bool> needed) {
  std::vector<size_t> result;
  for (size_t i = steps.size(); i-- > 0;) {
    if (!needed[i]) continue;
    result.push_back(i);
    for (const size_t input : steps[i].inputs) needed[input] = true;
  }
  std::ranges::reverse(result);
  return result;
}

}  // namespace

std::vector<size_t> Program::results() const {
  std::vector<size_t> result;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].is_leaf() && (stepwise || steps[i].returned)) result.push_back(i);
  }
  return result;
}

std::vector<size_t> Program::behind(size_t step) const {
  std::vector<bool> needed(steps.size());
  needed[step] = true;
  return with_ancestors(steps, std::move(needed));
}

size_t Program::op_count() const {
  return steps.size() - std::ranges::count_if(steps, &Step::is_leaf);
}

std::string Program::expression(size_t step) const {
  std::vector<std::string> parts;
  for (const size_t input : steps[step].inputs) parts.push_back(steps[input].name);
  for (const auto& [name, option] : steps[step].options)
    parts.push_back(fmt::format("{}={}", name, written(option)));
  return fmt::format("{}({})", steps[step].op, join(parts));
}

void Program::prune() {
  std::vector<bool> needed;
  needed.reserve(steps.size());
  for (const Step& step : steps) needed.push_back(step.returned);
  std::vector<Step> kept;
  std::vector<size_t> place(steps.size());
  for (const size_t i : with_ancestors(steps, std::move(needed))) {
    place[i] = kept.size();
    for (size_t& input : kept.emplace_back(std::move(steps[i])).inputs) input = place[input];
  }
  steps = std::move(kept);
}

}  // namespace kerncheck
