#include "reports/matrix.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "core/util/text.hpp"

namespace kerncheck {
namespace {

constexpr size_t kSkipReasonsShown = 6;

// Higher is worse. An outcome that is not listed is the kind of a finding, and is worst of all.
size_t severity(const std::string& outcome) {
  constexpr std::array<std::string_view, 8> kRising{"",         "skipped", "tags",    "exact",
                                                    "standard", "fast",    "storage", "none"};
  return std::ranges::find(kRising, outcome) - kRising.begin();
}

std::array<std::string, 4> axes_of(const std::string& name) {
  std::array<std::string, 4> axes;
  std::istringstream parts(name);
  for (std::string& axis : axes) std::getline(parts, axis, '/');
  return axes;
}

}  // namespace

std::string outcome_of(const SuiteCell& cell) {
  if (!cell.finding.empty() && cell.meets == "none")
    return cell.finding.substr(0, cell.finding.find(':'));
  return cell.skipped.empty() ? cell.meets : "skipped";
}

std::map<std::string, std::map<std::string, const SuiteCell*>> rows_of(const Suite& suite) {
  std::map<std::string, std::map<std::string, const SuiteCell*>> rows;
  for (const auto& [name, cell] : suite) {
    const size_t last = name.rfind('/');
    rows[name.substr(0, last)][name.substr(last + 1)] = &cell;
  }
  return rows;
}

Table worst_outcomes(const Suite& suite) {
  if (suite.empty()) return {};
  const auto first = axes_of(suite.begin()->first), last = axes_of(suite.rbegin()->first);
  const size_t axis = first[0] == last[0] && first[1] == last[1] ? 2 : 0;
  std::map<std::string, std::map<std::string, std::string>> worst;
  std::set<std::string> columns;
  for (const auto& [name, cell] : suite) {
    const auto axes = axes_of(name);
    columns.insert(axes[axis + 1]);
    std::string& outcome = worst[axes[axis]][axes[axis + 1]];
    if (severity(outcome_of(cell)) > severity(outcome)) outcome = outcome_of(cell);
  }
  Table table{{axis == 0 ? "op" : "layout"}};
  table.head.insert(table.head.end(), columns.begin(), columns.end());
  for (auto& [name, outcomes] : worst) {
    std::vector<std::string>& row = table.rows.emplace_back(1, name);
    for (const std::string& column : columns) row.push_back(outcomes[column]);
  }
  return table;
}

void add_suite_counts(Fields& fields, const Suite& suite) {
  if (suite.empty()) return;
  std::map<std::pair<size_t, std::string>, int64_t> outcomes;
  std::map<std::string, int64_t> reasons;
  for (const auto& [name, cell] : suite) {
    const std::string outcome = outcome_of(cell);
    ++outcomes[{outcome == "skipped" ? SIZE_MAX : severity(outcome), outcome}];
    if (outcome == "skipped") ++reasons[cell.skipped];
  }
  add_field(fields, "suite",
            counted(std::ssize(suite), "name") + ": " + join(outcomes, ", ", [](const auto& entry) {
              return fmt::format("{} {}", entry.second, entry.first.second);
            }));
  std::vector<std::pair<std::string, int64_t>> sorted(reasons.begin(), reasons.end());
  std::ranges::stable_sort(sorted, std::greater{}, &std::pair<std::string, int64_t>::second);
  for (size_t i = kSkipReasonsShown + 1; i < sorted.size(); ++i)
    sorted[kSkipReasonsShown] = {"other reasons",
                                 sorted[kSkipReasonsShown].second + sorted[i].second};
  sorted.resize(std::min(sorted.size(), kSkipReasonsShown + 1));
  for (const auto& [reason, count] : sorted)
    add_field(fields, "skip", fmt::format("{}: {}", count, reason));
}

Table tag_table(const TargetResult& result) {
  if (!result.graphs || result.graphs->tags.empty()) return {};
  const GraphCoverage& graphs = *result.graphs;
  Table table{{"op"}};
  table.head.insert(table.head.end(), graphs.tags.begin(), graphs.tags.end());
  for (const auto& [op, cells] : graphs.table) {
    std::vector<std::string>& row = table.rows.emplace_back(1, op);
    for (const std::string& tag : graphs.tags)
      row.emplace_back((cells.contains(tag) ? cells.at(tag) : TagCell{}).verdict());
  }
  return table;
}

}  // namespace kerncheck
