#include "fuzz/search/replay.hpp"

#include <chrono>

#include "core/util/error.hpp"

namespace kerncheck {

static constexpr int kReduceEffort = 10;

TargetResult replay(CaseRunner& runner, const Finding& saved, bool shrinks) {
  const auto start = std::chrono::steady_clock::now();
  TargetResult result = runner.blank_result();
  // A replay speaks of one case only. If that runs to its end, code it never reached is no matter.
  result.doubts.clear();
  result.graphs.reset();
  result.is_replay = true;
  try {
    const Case test = runner.adapt(saved.test);
    if (const auto reason = runner.refuse(test))
      throw Unsupported("the target file does not allow this case, so it was not run: {}", *reason);
    if (auto finding = runner.reproduce(saved, test, shrinks ? kReduceEffort : 0, result))
      result.findings.push_back(std::move(*finding));
  } catch (const Unsupported& reason) {
    result.doubts.emplace_back(reason.what());
  }
  runner.add_target_coverage(result);
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace kerncheck
