#include "fuzz/search/campaign.hpp"

#include <unistd.h>

#include <algorithm>

#include <sstream>

#include "core/results/codec.hpp"
#include "core/util/text.hpp"
#include "fuzz/search/dedup.hpp"
#include "fuzz/search/interrupt.hpp"
#include "targets/process/child_process.hpp"

namespace kerncheck {
namespace {

using namespace std::chrono_literals;

// How long the child gets to wind up after an interrupt.
constexpr auto kGrace = 1500ms;
constexpr size_t kLastOutputShown = 4000;

// What the child sends to its parent.
enum SearchMessage : char {
  kCoverage = 'C',
  kNote = 'N',
  kDoubts = 'D',  // All of them, since one may be withdrawn. Each ends in a zero byte.
  kSighting = 'S',
  kFinding = 'F',
  kWithdrawn = 'W',
  kBadInput = 'E',
  kDone = 'Z',
};

SearchListener sending_to(const Channel& parent) {
  return {.on_progress =
              [&](const TargetResult& result) {
                for (const std::string& note : result.notes) parent.send(kNote, note);
                parent.send(kDoubts, join(result.doubts, "",
                                          [](const std::string& doubt) { return doubt + '\0'; }));
                parent.send(kCoverage, pack(result.coverage));
              },
          .on_finding = [&](const Finding& finding) { parent.send(kFinding, pack(finding)); },
          .on_withdrawn =
              [&](const Finding& finding) { parent.send(kWithdrawn, finding.defect.signature()); },
          .on_sighting = [&](const Finding& finding) { parent.send(kSighting, pack(finding)); },
          .on_end =
              [&](const InputError* error) {
                parent.send(error ? kBadInput : kDone, error ? error->what() : "");
                _exit(0);
              }};
}

// Keeps the parent's copy of the result equal to the child's.
void apply(const Message& message, TargetResult& result, const SearchListener& listener) {
  if (message.kind == kCoverage) result.coverage = unpack<Coverage>(message.body);
  if (message.kind == kNote) result.add_note(message.body);
  if (message.kind == kDoubts) {
    result.doubts.clear();
    std::istringstream doubts(message.body);
    for (std::string doubt; std::getline(doubts, doubt, '\0');) result.add_doubt(doubt);
  }
  if (message.kind == kBadInput) throw InputError("{}", message.body);
  if (message.kind == kFinding || message.kind == kSighting) {
    auto finding = unpack<Finding>(message.body);
    (message.kind == kFinding ? listener.on_finding : listener.on_sighting)(finding);
    put_finding(result.findings, std::move(finding));
  }
  if (message.kind == kWithdrawn) {
    if (const auto finding = take_finding(result.findings, message.body))
      listener.on_withdrawn(*finding);
  }
}

std::string why_it_died(ChildProcess& child) {
  const int status = child.finish();
  const std::string output = child.output();
  return fmt::format("the search itself ended early, with status {}: {}", status,
                     output.substr(output.size() - std::min(output.size(), kLastOutputShown)));
}

TargetResult search_in_child(CaseRunner& runner, const SearchPlan& plan,
                             const SearchListener& listener) {
  using Clock = std::chrono::steady_clock;
  TargetResult result = starting_result(runner, plan);
  const auto start = Clock::now();
  const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  ChildProcess child(
      [&](const Channel& parent) {
        const SearchListener sender = sending_to(parent);
        runner.make_search(plan, sender)->run();
      },
      ChildProcess::Code::ours);
  for (auto deadline = Clock::time_point::max();;) {
    if (Clock::now() >= deadline) {
      result.add_doubt(
          "a case had not ended when the run was stopped; it may be slow, or may hang");
      break;
    }
    if (interrupted() && deadline == Clock::time_point::max()) {
      child.signal(SIGINT);
      deadline = Clock::now() + kGrace;
    }
    if (child.wait(100ms)) {
      const std::optional<Message> message = child.receive();
      if (!message) result.add_doubt(why_it_died(child));
      if (!message || message->kind == kDone) break;
      apply(*message, result, listener);
    }
    result.seconds = seconds();
    listener.on_progress(result);
  }
  result.seconds = seconds();
  return result;
}

}  // namespace

TargetResult run_campaign(CaseRunner& runner, const SearchPlan& plan,
                          const SearchListener& listener) {
  const SignalGuard guard;
  TargetResult result = runner.searches_in_child() ? search_in_child(runner, plan, listener)
                                                   : runner.make_search(plan, listener)->run();
  result.is_unfinished = interrupted();
  return result;
}

}  // namespace kerncheck
