#include "reports/graph_summary.hpp"

#include <algorithm>

#include "core/util/text.hpp"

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

std::string describe_skipped(const std::map<std::string, std::set<std::string>>& skipped) {
  size_t count = 0;
  std::string examples;
  for (size_t shown = 0; const auto& [spelling, dtypes] : skipped) {
    count += dtypes.size();
    if (shown++ < kReasonsShown)
      examples += fmt::format("\n     {} {}", spelling, join(dtypes, "; "));
  }
  return fmt::format(
      "{} pairs of a spelling and its dtypes, for which the framework has no kernel{}{}", count,
      skipped.size() > kReasonsShown ? "; report.json lists all" : "", examples);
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
  if (!graphs.skipped_spellings.empty())
    lines.emplace_back("skipped", describe_skipped(graphs.skipped_spellings));
  if (const int64_t open = graphs.inconclusive_cases(); open > 0) {
    lines.emplace_back("unsure", fmt::format("{} inconclusive, {:.1f}% of cases{}", open,
                                             percent(open, cases), commonest(graphs.inconclusive)));
  }
  return lines;
}

}  // namespace kerncheck
