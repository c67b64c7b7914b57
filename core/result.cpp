#include "core/result.hpp"

#include <algorithm>

namespace kerncheck {

const char* name_of(Verdict verdict) {
  if (verdict == Verdict::pass) return "pass";
  return verdict == Verdict::fail ? "fail" : "inconclusive";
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
