#include "fuzz/campaign.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "fuzz/collect.hpp"
#include "fuzz/engines.hpp"

namespace kerncheck {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// How long the search gets to wind up after an interrupt.
constexpr auto kGrace = 1500ms;

}  // namespace

TargetResult run_campaign(Examiner& examiner, const Plan& plan, const Listener& listener) {
  TargetResult result = examiner.blank_result();
  result.engine = name_of(plan.engine);
  const SignalGuard guard;
  const auto start = Clock::now();
  Child child([&](const Channel& parent) {
    Search search(examiner, plan, [&](char kind, std::string_view body) {
      parent.send(kind, body);
      if (kind == Search::kDone) _exit(0);
    });
    search.run_saved_cases();
    std::array{run_libfuzzer, run_rapidcheck, run_suite,
               run_regimes}[static_cast<size_t>(plan.engine)](search);
  });
  for (auto deadline = Clock::time_point::max(); Clock::now() < deadline;) {
    if (interrupted() && deadline == Clock::time_point::max()) {
      child.signal(SIGINT);
      deadline = Clock::now() + kGrace;
    }
    if (child.wait(100ms)) {
      const std::optional<Message> message = child.receive();
      if (!message) {
        const int status = child.finish();
        const std::string output = child.output();
        result.add_doubt(
            fmt::format("the search itself ended early, with status {}: {}", status,
                        output.substr(output.size() - std::min<size_t>(output.size(), 4000))));
      }
      if (!message || message->kind == Search::kDone) break;
      take(*message, result, listener);
    }
    result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    listener.on_progress(result);
  }
  result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  result.is_unfinished = interrupted();
  return result;
}

}  // namespace kerncheck
