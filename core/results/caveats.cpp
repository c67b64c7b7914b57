// What follows from a result's coverage. It is worked out when asked for, since merging results or
// applying a baseline changes it.

#include <algorithm>
#include <cmath>

#include "core/results/result.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

constexpr const char* kLastShard = "; shard 0 is the last, if you count from 1";
using Lines = std::vector<std::string>;

constexpr size_t kMissingShown = 20;

// A bias is no finding, since accumulators may truncate, but it adds up over a long chain.
bool leans_one_way(const OutputStats& stats) {
  const auto normal = stats.regimes.find("normal");
  if (normal == stats.regimes.end()) return false;
  const UlpStats& ulp = normal->second;
  return ulp.errors.count() >= 500 && ulp.mean() > 0.2 && std::abs(ulp.bias()) > 0.8 * ulp.mean();
}

void doubt_graphs(const TargetResult& result, Lines& reasons) {
  const GraphCoverage& graphs = *result.graphs;
  const int64_t unjudged = graphs.refused_cases() + graphs.inconclusive_cases();
  if (2 * unjudged > result.coverage.cases || 2 * graphs.refused_cases() > graphs.graphs)
    reasons.emplace_back("most graphs were refused, or could not be judged");
  if (graphs.spellings.empty() && result.findings.empty())
    reasons.emplace_back("no op was held to anything");
}

void remark_on_pass(const TargetResult& result, Lines& notes) {
  const Coverage& coverage = result.coverage;
  for (const auto& [name, stats] : coverage.outputs) {
    if (!stats.is_vacuous() && stats.unconstrained > stats.elements / 5) {
      notes.push_back(
          fmt::format("{}% of the elements of {} could have had any value by their intervals, as "
                      "after an overflow, outside a "
                      "function's domain, or behind many layers",
                      100 * stats.unconstrained / std::max<int64_t>(stats.elements, 1), name));
    }
    if (stats.route == "integer" && stats.unconstrained > 0 && !stats.is_vacuous() &&
        stats.unconstrained <= stats.elements / 5) {
      notes.push_back(
          fmt::format("{} elements of {} could have had any value, as where the exact result "
                      "overflows its dtype",
                      stats.unconstrained, name));
    }
    if (!stats.is_vacuous() && leans_one_way(stats))
      notes.push_back(fmt::format("the errors in {} lean one way, as truncation makes them", name));
  }
  for (const auto& [name, power] : coverage.power) {
    if (!power.best() || !power.by_size.rbegin()->second.is_blind()) continue;
    notes.push_back(fmt::format(
        "at {}, the bounds on {} were so wide that zeros would have passed for ordinary inputs",
        power.by_size.rbegin()->second.sizes, name));
  }
  const size_t notes_before = notes.size();
  for (const auto& [name, reach] : coverage.dims) {
    if (const auto top = result.tops.find(name);
        top != result.tops.end() && reach.high < top->second)
      notes.push_back(fmt::format("{} was tried up to {}, not {}", name, reach.high, top->second));
  }
  if (notes.size() == notes_before && !coverage.largest.empty() && !result.tops.empty() &&
      coverage.largest != result.tops) {
    notes.push_back(fmt::format("the largest sizes tried together were {}, not {}",
                                describe(coverage.largest), describe(result.tops)));
  }
  for (const auto& [reason, count] : coverage.giant.left_out)
    notes.push_back(
        count == 0 ? reason
                   : fmt::format("{} ({} giant case{})", reason, count, count == 1 ? "" : "s"));
  if (coverage.failed > 0 && !result.findings.empty()) {
    notes.push_back(
        fmt::format("{} of {} cases ended at a known finding, which may hide another behind it",
                    coverage.failed, coverage.cases));
  }
}

}  // namespace

std::vector<std::string> TargetResult::reasons() const {
  Lines all = doubts;
  if (Lines missing = missing_shards(); is_merged && !missing.empty()) {
    const size_t count = missing.size();
    missing.resize(std::min(count, kMissingShown));
    all.push_back(fmt::format("no report came from shard {}{}{}", join(missing),
                              count > kMissingShown ? ", ..." : "",
                              missing[0].starts_with("0/") ? kLastShard : ""));
  }
  if (is_unfinished) all.emplace_back("interrupted before the budget ended");
  if (is_replay || new_findings() > 0) return all;
  // Under `run`, a finding may be of the host's making, and then needs no launch.
  if (coverage.cases == 0) {
    if (all.empty() && (engine != "run" || findings.empty())) all.emplace_back("no case was run");
    return all;
  }
  if (!graphs && !model && coverage.outputs.empty() && coverage.failed == coverage.cases)
    all.emplace_back("every case ended at a known finding, so no output was judged");
  for (const auto& [name, stats] : coverage.outputs) {
    if (!stats.is_vacuous()) continue;
    all.push_back(
        stats.elements == 0
            ? fmt::format("{} was empty in every case", name)
            : fmt::format("the intervals for {} were so wide that zeros would have passed", name));
  }
  for (const auto& [name, power] : coverage.power) {
    const auto stats = coverage.outputs.find(name);
    if (power.best() || (stats != coverage.outputs.end() && stats->second.is_vacuous())) continue;
    all.push_back(
        fmt::format("on ordinary inputs, zeros would have passed for most elements of {}", name));
  }
  if (graphs) doubt_graphs(*this, all);
  return all;
}

std::vector<std::string> TargetResult::remarks() const {
  Lines all = notes;
  for (const std::string& note : coverage.notes) {
    if (std::ranges::count(notes, note) == 0) all.push_back(note);
  }
  if (!is_merged && !missing_shards().empty())
    all.push_back(fmt::format("this is only shard {}{}", parts.begin()->shard.name(),
                              parts.begin()->shard.index == 0 ? kLastShard : ""));
  if (!only.empty()) all.push_back("only the cases that match " + join(only, " or "));
  if (is_replay || coverage.cases == 0) return all;
  if (new_findings() == 0) remark_on_pass(*this, all);
  if (!graphs) return all;
  if (std::ranges::any_of(graphs->table, [](const auto& row) {
        return std::ranges::any_of(row.second, [](auto& it) { return !it.second.untried.empty(); });
      }))
    all.emplace_back(
        "some of the systematic graphs were refused or not reached, so their ops were tried only "
        "in part");
  Lines untried;
  for (const auto& [op, checks] : graphs->ops) {
    if (checks == 0) untried.push_back(op);
  }
  if (!untried.empty() && only.empty()) all.push_back("not checked in this time: " + join(untried));
  return all;
}

}  // namespace kerncheck
