#include "fuzz/replay.hpp"

#include <algorithm>
#include <chrono>

#include "core/error.hpp"
#include "fuzz/adoption.hpp"
#include "fuzz/triage.hpp"

namespace kerncheck {
namespace {

// A flaky finding gets this many runs to show itself.
constexpr int kFlakyRuns = 200;

void run_saved(Examiner& examiner, const Finding& saved, bool shrinks, TargetResult& result) {
  const Case test = adopted(examiner.domain(), saved.test);
  if (const auto reason = examiner.refuse(test)) {
    throw Unsupported("the target file does not allow this case, so it was not run: {}", *reason);
  }
  std::optional<Defect> defect = examiner.confirm(test, &result.coverage);
  for (int run = 1; !defect && saved.intermittent && run < kFlakyRuns; ++run)
    defect = examiner.confirm(test, &result.coverage);
  if (!defect && saved.intermittent)
    throw Unsupported("{} runs were right, but the finding is flaky, so that proves little",
                      kFlakyRuns);
  if (!defect) {
    for (const auto& [name, stats] : result.coverage.outputs) {
      if (stats.elements > 0 && stats.unconstrained == stats.elements) {
        throw Unsupported("any value of {} would have passed this case", name);
      }
    }
    return;
  }
  Finding finding = examiner.finding(*defect, test, saved.found_at);
  if (defect->kind == saved.defect.kind) {
    finding.also_seen_as = saved.also_seen_as;
    finding.intermittent = saved.intermittent;
    if (finding.defect.hint.empty()) finding.defect.hint = saved.defect.hint;
  } else {
    result.notes.push_back("the saved finding was " + saved.defect.signature());
  }
  if (shrinks)
    finding = triage(examiner, finding, [] { return false; }, 10 * kShrinkEffort).value_or(finding);
  if (!finding.intermittent) examiner.find_contract_met(finding, test);
  result.findings.push_back(std::move(finding));
}

}  // namespace

TargetResult replay(Examiner& examiner, const Finding& saved, bool shrinks) {
  const auto start = std::chrono::steady_clock::now();
  TargetResult result = examiner.blank_result();
  // One case that ran to its end says all that is asked here.
  result.doubts.clear();
  result.is_replay = true;
  try {
    run_saved(examiner, saved, shrinks, result);
  } catch (const Unsupported& reason) {
    result.doubts.emplace_back(reason.what());
  }
  examiner.target().add_lines(result.coverage.lines);
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace kerncheck
