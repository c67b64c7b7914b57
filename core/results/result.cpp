#include "core/results/result.hpp"

#include <algorithm>

#include "core/util/random.hpp"
#include "core/util/text.hpp"

namespace kerncheck {

const char* name_of(Verdict verdict) {
  if (verdict == Verdict::pass) return "pass";
  return verdict == Verdict::fail ? "fail" : "inconclusive";
}

std::optional<double> TargetResult::max_ulp() const {
  std::optional<double> most;
  for (const auto& [output, stats] : coverage.outputs) {
    if (!stats.regimes.empty()) most = std::max(most.value_or(0), stats.ulp().max);
  }
  return most;
}

Verdict TargetResult::verdict() const {
  if (new_findings() > 0) return Verdict::fail;
  return reasons().empty() && (coverage.cases > 0 || (engine == "run" && !findings.empty()))
             ? Verdict::pass
             : Verdict::inconclusive;
}

int64_t TargetResult::new_findings() const {
  return std::ranges::count_if(findings, [](const Finding& one) { return !one.in_report.known; });
}

void TargetResult::add_doubt(const std::string& doubt) {
  if (std::ranges::count(doubts, doubt) == 0) doubts.push_back(doubt);
}

void TargetResult::add_note(const std::string& note) {
  if (std::ranges::count(notes, note) == 0) notes.push_back(note);
}

std::vector<std::string> TargetResult::missing_shards() const {
  std::set<int64_t> counts;
  std::set<Shard> present;
  for (const ShardRun& part : parts) {
    counts.insert(part.shard.count);
    present.insert(part.shard);
  }
  std::vector<std::string> missing;
  for (const int64_t count : counts) {
    for (Shard shard{0, count}; shard.index < count; ++shard.index) {
      if (!present.contains(shard)) missing.push_back(shard.name());
    }
  }
  return missing;
}

uint64_t Shard::own_seed(uint64_t seed) const {
  return count == 1 ? seed : Random(seed ^ stable_hash(name())).next();
}

std::string Shard::name() const { return fmt::format("{}/{}", index, count); }

Verdict RunResult::verdict() const {
  Verdict worst = targets.empty() ? Verdict::inconclusive : Verdict::pass;
  for (const TargetResult& target : targets) worst = std::max(worst, target.verdict());
  return worst;
}

}  // namespace kerncheck
