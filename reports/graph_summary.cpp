#include "reports/graph_summary.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace kerncheck {
namespace {

constexpr size_t kReasonsShown = 3;

std::string commonest(const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<std::string, int64_t>> reasons(counts.begin(), counts.end());
  std::ranges::stable_sort(reasons, std::greater{}, &std::pair<std::string, int64_t>::second);
  reasons.resize(std::min(reasons.size(), kReasonsShown));
  return join(reasons, "", [](const auto& reason) {
    return fmt::format("\n{:>3}  {}", reason.second, reason.first);
  });
}

double percent(int64_t part, int64_t whole) {
  return 100 * static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
}

}  // namespace

std::vector<std::pair<std::string, std::string>> summarise(const GraphCoverage& graphs,
                                                           int64_t cases) {
  std::vector<std::pair<std::string, std::string>> lines{
      {"tried", fmt::format("{} graphs, {} of {} spellings, {} pairs of ops", graphs.graphs,
                            graphs.spellings.size(), graphs.known_spellings, graphs.pair_count())}};
  if (graphs.stepwise > 0)
    lines[0].second += fmt::format("; {} cases again step by step", graphs.stepwise);
  if (const int64_t refused = graphs.refused_cases(); refused > 0) {
    lines.emplace_back("unrun",
                       fmt::format("{} refused by the framework, {:.1f}% of graphs{}", refused,
                                   percent(refused, graphs.graphs), commonest(graphs.refused)));
  }
  if (const int64_t open = graphs.inconclusive_cases(); open > 0) {
    lines.emplace_back("unsure", fmt::format("{} inconclusive, {:.1f}% of cases{}", open,
                                             percent(open, cases), commonest(graphs.inconclusive)));
  }
  return lines;
}

}  // namespace kerncheck
