#include "fuzz/campaign.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <limits>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "fuzz/engines.hpp"

namespace kerncheck {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// How long the search gets to wind up after an interrupt.
constexpr auto kGrace = 1500ms;

volatile std::sig_atomic_t signalled = 0;

// The child inherits the handler.
class SignalGuard {
 public:
  SignalGuard() : interrupt_(std::signal(SIGINT, note)), terminate_(std::signal(SIGTERM, note)) {}
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard() {
    if (interrupted()) return;  // A second Ctrl-C must not stop the report from being written.
    std::signal(SIGINT, interrupt_);
    std::signal(SIGTERM, terminate_);
  }

 private:
  static void note(int /*signal*/) { signalled = 1; }

  sighandler_t interrupt_, terminate_;
};

void add_doubt(TargetResult& result, const std::string& doubt) {
  if (std::ranges::count(result.doubts, doubt) == 0) result.doubts.push_back(doubt);
}

void take(const Message& message, TargetResult& result, const Listener& listener) {
  const auto with_signature = [&](const std::string& signature) {
    return std::ranges::find(result.findings, signature,
                             [](const Finding& f) { return f.defect.signature(); });
  };
  if (message.kind == Search::kProgress) result.coverage = unpack<Coverage>(message.body);
  if (message.kind == Search::kDoubt) add_doubt(result, message.body);
  if (message.kind == Search::kBadInput) throw InputError("{}", message.body);
  if (message.kind == Search::kFinding) {
    auto finding = unpack<Finding>(message.body);
    listener.on_finding(finding);
    const auto known = with_signature(finding.defect.signature());
    (known == result.findings.end() ? result.findings.emplace_back() : *known) = std::move(finding);
  }
  if (message.kind == Search::kWithdrawn) {
    const auto known = with_signature(message.body);
    if (known == result.findings.end()) return;
    listener.on_withdrawn(*known);
    result.findings.erase(known);
  }
}

// Says what the cases that passed do not show.
void assess(const Domain& domain, TargetResult& result) {
  if (!result.findings.empty()) return;
  if (interrupted()) add_doubt(result, "interrupted before the budget ended");
  if (result.coverage.cases == 0) {
    if (result.doubts.empty()) add_doubt(result, "no case was run");
    return;
  }
  for (const auto& [name, stats] : result.coverage.outputs) {
    if (stats.is_vacuous()) {
      add_doubt(result,
                stats.elements == 0
                    ? fmt::format("{} was empty in every case", name)
                    : fmt::format("the intervals for {} were so wide that zeros would have passed",
                                  name));
    } else if (stats.unconstrained * 5 > stats.elements) {
      result.notes.push_back(fmt::format(
          "{}% of the elements of {} could have had any value, as after an overflow or outside a "
          "function's domain",
          100 * stats.unconstrained / stats.elements, name));
    }
  }
  Dims largest;
  for (const DimSpec& dim : domain.dims) largest[dim.name] = std::numeric_limits<int64_t>::max();
  for (const auto& [name, most] : domain.skeleton(largest).dims) {
    if (const int64_t reached = result.coverage.dims.at(name).high; reached < most) {
      result.notes.push_back(fmt::format("{} was tried up to {}, not {}", name, reached, most));
    }
  }
}

}  // namespace

const char* name_of(Engine engine) {
  return std::array{"libfuzzer", "rapidcheck", "suite"}[static_cast<size_t>(engine)];
}

bool interrupted() { return signalled != 0; }

TargetResult run_campaign(Examiner& examiner, const Plan& plan, const Listener& listener) {
  TargetResult result = examiner.blank_result();
  result.engine = name_of(plan.engine);
  const SignalGuard guard;
  const auto start = Clock::now();
  Child child([&](const Channel& parent) {
    Search search(examiner, plan, parent);
    search.run_saved_cases();
    std::array{run_libfuzzer, run_rapidcheck, run_suite}[static_cast<size_t>(plan.engine)](search);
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
        add_doubt(result, fmt::format("the search itself ended early, with status {}: {}", status,
                                      output.substr(output.size() -
                                                    std::min<size_t>(output.size(), 4000))));
      }
      if (!message || message->kind == Search::kDone) break;
      take(*message, result, listener);
    }
    result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    listener.on_progress(result);
  }
  result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  assess(examiner.domain(), result);
  return result;
}

}  // namespace kerncheck
