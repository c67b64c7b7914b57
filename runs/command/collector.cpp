#include "runs/command/collector.hpp"

#include <sys/wait.h>

#include <cstring>

#include "core/util/text.hpp"
#include "fuzz/search/dedup.hpp"
#include "fuzz/search/interrupt.hpp"
#include "targets/virtual_gpu/environment.hpp"

namespace kerncheck {

using runtime::kCommandTarget;

Collector::Collector(std::string command, int arch, uint64_t seed,
                     std::function<std::string(const Finding&)> announce)
    : command_(std::move(command)), arch_(arch), seed_(seed), announce_(std::move(announce)) {}

TargetResult& Collector::target(const std::string& name) {
  const auto [entry, is_new] = targets_.try_emplace(name);
  TargetResult& result = entry->second;
  if (!is_new) return result;
  result = {.name = name,
            .engine = "run",
            .device = virtual_gpu::describe(arch_),
            .oracle = "none",
            .versions = {{"kerncheck", KERNCHECK_VERSION}},
            .parts = {{seed_}}};
  // With no spec, nothing says what an output is, or should be.
  std::erase_if(result.device.checks, [](const std::string& kind) {
    return kind == kinds::kWrongValue || kind == kinds::kWriteToInput ||
           kind == kinds::kUnwrittenOutput;
  });
  result.device.not_checked.insert(
      result.device.not_checked.begin(),
      "whether values are right, which is for the command's own tests");
  return result;
}

std::string Collector::add(Finding finding) {
  const auto [answer, is_new] =
      answers_.try_emplace(finding.target_name + '\n' + finding.defect.signature());
  if (const auto& host = finding.defect.host; !is_new && host && !host->caller.empty()) {
    const std::string test = nlohmann::json::parse(host->caller).value("test", "another check");
    target(finding.target_name)
        .add_note(fmt::format("{} failed with {} too, which may be another bug", test,
                              finding.defect.signature()));
  }
  if (!is_new) return answer->second;
  if (std::optional<HostContext>& host = finding.defect.host)
    std::tie(host->command, host->arch) = std::tie(command_, arch_);
  answer->second = announce_(finding);
  has_new_finding_ |= !answer->second.empty();
  std::vector<Finding>& findings = target(finding.target_name).findings;
  const auto alike =
      std::ranges::find_if(findings, [&](const Finding& one) { return same_cause(one, finding); });
  if (alike == findings.end()) {
    findings.push_back(std::move(finding));
  } else {
    absorb(*alike, std::move(finding));
  }
  return answer->second;
}

std::string Collector::uphold(Process& process) {
  std::set<std::string> answers;
  for (Finding& suspect : std::exchange(process.suspects, {}))
    answers.insert(add(std::move(suspect)));
  return join(answers, "");
}

std::optional<std::string> Collector::take(int number, const nlohmann::json& event) {
  Process& process = processes_[number];
  const std::string kind = event.at("event"), name = event.value("target", "");
  if (kind == "finding") return add(reader_.read(event));
  if (kind == "uphold") return uphold(process);
  if (kind == "suspect") process.suspects.push_back(reader_.read(event));
  if (kind == "withdraw") {
    for (const Finding& suspect : std::exchange(process.suspects, {}))
      target(kCommandTarget)
          .add_note(fmt::format("a launch of {} failed, and the program was told so",
                                suspect.target_name));
  }
  if (kind == "doubt") target(name).add_doubt(event.at("text"));
  if (kind == "note") target(name).add_note(event.at("text"));
  if (kind == "idle") reasons_for_idleness_.push_back(event.at("text"));
  if (kind == "lines") target(name).coverage.merge({.lines = event.at("lines").get<SourceLines>()});
  if (kind == "progress")
    std::tie(process.block, process.blocks) =
        std::pair<int64_t, int64_t>(event.at("block"), event.at("blocks"));
  if (kind == "launch") {
    process = {name, Clock::now(), 0, 0, std::move(process.suspects)};
    if (event.at("is_checked").get<bool>()) ++target(name).coverage.cases;
  }
  if (kind == "end") {
    if (const auto ran = targets_.find(std::exchange(process.running, "")); ran != targets_.end())
      ran->second.seconds += std::chrono::duration<double>(Clock::now() - process.since).count();
  }
  return std::nullopt;
}

void Collector::disconnect(int number) {
  Process& process = processes_[number];
  uphold(process);
  if (!process.running.empty())
    target(process.running).add_doubt("its process ended in the middle of a launch");
  processes_.erase(number);
}

std::string Collector::progress() const {
  for (const auto& [number, process] : processes_) {
    const double seconds = std::chrono::duration<double>(Clock::now() - process.since).count();
    if (process.running.empty() || seconds < 2) continue;
    return fmt::format("kerncheck: {} has run for {:.0f} s{}", process.running, seconds,
                       process.blocks > 0
                           ? fmt::format(", at block {} of {}", process.block + 1, process.blocks)
                           : "");
  }
  return "";
}

RunResult Collector::result() const {
  RunResult run{seed_};
  std::vector<std::string> notes;
  for (auto [name, result] : targets_) {
    // What was never launched can only be remarked on, or doubted, or have a finding of the host's
    // making.
    if (result.coverage.cases == 0 && result.findings.empty() && result.doubts.empty()) {
      notes.insert(notes.end(), result.notes.begin(), result.notes.end());
      continue;
    }

    run.targets.push_back(std::move(result));
  }
  if (!run.targets.empty())
    run.targets.back().notes.insert(run.targets.back().notes.end(), notes.begin(), notes.end());
  return run;
}

RunResult Collector::finish(int status) {
  const auto any = [&](auto test) {
    return std::ranges::any_of(targets_, [&](const auto& entry) { return test(entry.second); });
  };
  const bool is_idle = !any([](const TargetResult& one) { return one.coverage.cases > 0; });
  if (interrupted()) target(kCommandTarget).add_doubt("the command was interrupted");
  for (const std::string& reason : reasons_for_idleness_) {
    if (is_idle) target(kCommandTarget).add_doubt(reason);
  }
  const bool has_doubt = any([](const TargetResult& one) { return !one.doubts.empty(); });
  const std::string ending = WIFSIGNALED(status)
                                 ? fmt::format("was killed by signal {} ({})", WTERMSIG(status),
                                               strsignal(WTERMSIG(status)))
                                 : fmt::format("exited with status {}", WEXITSTATUS(status));
  if (status != 0 && (has_new_finding_ || has_doubt)) {
    target(kCommandTarget).add_note("the command " + ending);
  } else if (status != 0) {
    add({.defect = {.kind = kinds::kCommandFailed,
                    .summary = "the command " + ending,
                    .host = HostContext{}},
         .target_name = kCommandTarget,
         .device = virtual_gpu::kDeviceName});
  }
  if (is_idle && !has_doubt && !has_new_finding_)
    target(kCommandTarget)
        .add_doubt(
            "no kernel was launched and checked; PyTorch's own ops run on the CPU, and do not "
            "count");
  return result();
}

}  // namespace kerncheck
