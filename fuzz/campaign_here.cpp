// Apart from campaign.cpp, so that the Python module links neither libFuzzer nor RapidCheck.

#include "fuzz/collect.hpp"
#include "fuzz/engines.hpp"

namespace kerncheck {

TargetResult run_campaign_here(Examiner& examiner, const Plan& plan) {
  using Clock = std::chrono::steady_clock;
  struct Done {};
  TargetResult result = examiner.blank_result();
  result.engine = name_of(Engine::regimes);
  const auto start = Clock::now();
  try {
    Search search(examiner, plan, [&](char kind, std::string_view body) {
      if (kind == Search::kDone) throw Done{};
      take({kind, std::string(body)}, result, {});
    });
    search.run_saved_cases();
    run_regimes(search);
  } catch (const Done&) {
    result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  }
  return result;
}

}  // namespace kerncheck
