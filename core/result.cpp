#include "core/result.hpp"

#include <algorithm>

namespace kerncheck {

const char* name_of(Verdict verdict) {
  if (verdict == Verdict::pass) return "pass";
  return verdict == Verdict::fail ? "fail" : "inconclusive";
}

void OutputStats::merge(const OutputStats& other) {
  elements += other.elements;
  unconstrained += other.unconstrained;
  discerning += other.discerning;
  pinned += other.pinned;
  route = other.route;
  widths.merge(other.widths);
  for (const auto& [regime, stats] : other.regimes) regimes[regime].merge(stats);
}

UlpStats OutputStats::ulp() const {
  UlpStats total;
  for (const auto& [regime, stats] : regimes) total.merge(stats);
  return total;
}

const char* TagCell::verdict() const {
  if (!untrue.empty()) return "untrue";
  if (!lost.empty()) return "lost";
  if (kept > 0) return "kept";
  return unspecified > 0 ? "unspecified" : "not tried";
}

static int64_t total(const std::map<std::string, int64_t>& counts) {
  int64_t sum = 0;
  for (const auto& [reason, count] : counts) sum += count;
  return sum;
}

int64_t GraphCoverage::refused_cases() const { return total(refused); }
int64_t GraphCoverage::inconclusive_cases() const { return total(inconclusive); }

std::optional<double> TargetResult::max_ulp() const {
  std::optional<double> most;
  for (const auto& [output, stats] : coverage.outputs) {
    if (!stats.regimes.empty()) most = std::max(most.value_or(0), stats.ulp().max);
  }
  return most;
}

Verdict TargetResult::verdict() const {
  if (!findings.empty()) return Verdict::fail;
  return doubts.empty() && coverage.cases > 0 ? Verdict::pass : Verdict::inconclusive;
}

Verdict RunResult::verdict() const {
  Verdict worst = targets.empty() ? Verdict::inconclusive : Verdict::pass;
  for (const TargetResult& target : targets) worst = std::max(worst, target.verdict());
  return worst;
}

}  // namespace kerncheck
