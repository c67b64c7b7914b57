#include "targets/process/sandbox.hpp"

#include <cmath>
#include <cstring>

#include "core/results/codec.hpp"
#include "core/util/error.hpp"

namespace kerncheck {
namespace {

using namespace std::chrono_literals;

enum Request : char { kRun = 'r', kRelaunch = 'l' };
enum Reply : char {
  kReady = 'R',
  kNoOutcome = 'N',
  kOutcome = 'O',
  kFault = 'F',
  kRefusal = 'U',
  kBadInput = 'E'
};

constexpr double kCaseSeconds = 0.5;
constexpr auto kGlance = 10ms;

std::unique_ptr<ChildProcess> start_child(const std::function<void(const Channel&)>& body) {
  return std::make_unique<ChildProcess>([&](const Channel& parent) {
    try {
      body(parent);
    } catch (const Unsupported& reason) {
      parent.send(kRefusal, reason.what());
    } catch (const InputError& error) {
      parent.send(kBadInput, error.what());
    }
  });
}

// Waits for a child that has stopped answering, and says how it ended, with its last line of
// output.
Defect crash_of(ChildProcess& child, std::string_view subject) {
  const int status = child.finish();
  const int signal = std::max(status - 128, 0);
  std::string said = child.output();
  said = said.substr(0, said.find_last_not_of('\n') + 1);
  said = said.substr(said.rfind('\n') + 1, 300);
  const std::string ending =
      signal != 0 ? fmt::format("ended with signal {} ({})", signal, strsignal(signal))
                  : fmt::format("exited with status {}", status);
  return {.kind = kinds::kCrash,
          .summary = fmt::format("{} {}{}", subject, ending, said.empty() ? "" : ": " + said),
          .signal = signal};
}

Message checked(std::optional<Message> reply, ChildProcess& child) {
  if (!reply) throw Unsupported("{}", crash_of(child, "the process that runs the kernel").summary);
  if (reply->kind == kRefusal) throw Unsupported("{}", reply->body);
  if (reply->kind == kBadInput) throw InputError("{}", reply->body);
  return std::move(*reply);
}

}  // namespace

Sandbox::Sandbox(std::function<std::unique_ptr<GuardedRunner>()> make, Death death, Limits limits)
    : make_(std::move(make)), death_(death), limits_(limits) {
  // Only a trial: the process that runs cases must start a child of its own.
  static_cast<void>(start());
}

std::unique_ptr<ChildProcess> Sandbox::start() const {
  auto child = start_child([&](const Channel& parent) {
    const std::unique_ptr<GuardedRunner> runner = make_();
    parent.send(kReady);
    while (const auto request = parent.receive()) {
      ChildProcess::forget_output();
      const auto test = unpack<Case>(request->body);
      if (const auto outcome = request->kind == kRun ? runner->run(test) : runner->relaunch(test)) {
        parent.send(runner->ruined() ? kFault : kOutcome, pack(*outcome));
      } else {
        parent.send(kNoOutcome);
      }
    }
  });
  checked(child->receive(), *child);
  return child;
}

std::optional<Defect> Sandbox::await(const ChildProcess& child, int patience) const {
  const std::chrono::duration<double> limit(
      std::min(kCaseSeconds * patience, limits_.seconds.value_or(HUGE_VAL)));
  const auto start = std::chrono::steady_clock::now();
  while (!child.wait(kGlance)) {
    if (child.resident_bytes() - bytes_before_ > limits_.bytes.value_or(Limits::kSafeBytes))
      return out_of_memory(limits_);
    if (std::chrono::steady_clock::now() - start < limit) continue;
    return Defect{kinds::kHang,
                  fmt::format("the kernel has not ended after {:.0f} ms", 1000 * limit.count())};
  }
  return std::nullopt;
}

Outcome Sandbox::run(const Case& test, int patience) {
  if (child_ && (limits_.bytes || ++cases_ % Limits::kCasesPerLeakCheck == 0)) {
    bytes_before_ = child_->resident_bytes();
    if (bytes_before_ - first_bytes_ > Limits::kLeakBytes) restart();
  }
  if (!child_) {
    child_ = start();
    first_bytes_ = bytes_before_ = child_->resident_bytes();
  }
  return ask(kRun, test, patience).value();
}

std::optional<Outcome> Sandbox::relaunch(const Case& test, int patience) {
  return ask(kRelaunch, test, patience);
}

std::optional<Outcome> Sandbox::ask(char request, const Case& test, int patience) {
  // Held here, the child is dropped on every path but the one that proves it sound.
  std::unique_ptr<ChildProcess> child = std::move(child_);
  child->send(request, pack(test));
  if (auto defect = await(*child, patience)) return Outcome{.defect = std::move(defect)};
  std::optional<Message> answer = child->receive();
  if (!answer && death_ == Death::is_the_kernels)
    return Outcome{.defect = crash_of(*child, "the process")};
  const Message reply = checked(std::move(answer), *child);
  if (reply.kind == kNoOutcome) {
    child_ = std::move(child);
    return std::nullopt;
  }
  // After a stray store, the child's own memory cannot be trusted either.
  auto outcome = unpack<Outcome>(reply.body);
  const bool strayed = death_ == Death::is_the_kernels && outcome.defect &&
                       outcome.defect->kind == kinds::kOutOfBounds;
  if (reply.kind == kOutcome && !strayed) child_ = std::move(child);
  return outcome;
}

Defect out_of_memory(const Limits& limits) {
  const std::string summary = fmt::format("a case took more than {:.0f} MiB of memory",
                                          limits.bytes.value_or(Limits::kSafeBytes) / 0x1p20);
  if (!limits.bytes) throw Unsupported("{}, and was stopped; see --case-memory", summary);
  return {kinds::kOutOfMemory, summary};
}

std::string ask_child(const std::function<std::string()>& question) {
  const auto child = start_child([&](const Channel& parent) { parent.send(kReady, question()); });
  return checked(child->receive(), *child).body;
}

}  // namespace kerncheck
