#include "runs/shards.hpp"

#include <algorithm>
#include <list>
#include <thread>
#include <utility>

#include "core/results/codec.hpp"
#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "fuzz/search/interrupt.hpp"
#include "reports/json_report.hpp"
#include "runs/merge.hpp"
#include "targets/process/child_process.hpp"
#include "targets/python/link.hpp"

namespace kerncheck {
namespace {

using namespace std::chrono_literals;

constexpr int kFoundSomething = 1, kRefused = 2, kLacksDask = 4;
constexpr size_t kMaxErrorBytes = 8000;

// The folders that hold shards are named like "3-of-8", and nothing else is ever removed.
std::vector<std::filesystem::path> shard_folders(const std::filesystem::path& out) {
  std::vector<std::filesystem::path> folders;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(out / "shards", ignored)) {
    std::string name = entry.path().filename();
    std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
    if (name == "-of-") folders.push_back(entry);
  }
  return folders;
}

// A shard that has written no report yet makes the merged result unfinished.
RunResult merge_shard_reports(const ShardedJob& job) {
  std::vector<RunResult> runs;
  for (const std::filesystem::path& folder : shard_folders(job.out)) {
    if (exists(folder / "report.json")) runs.push_back(load_report(folder));
  }
  std::map<std::string, double> longest;
  for (const RunResult& run : runs) {
    for (const TargetResult& target : run.targets)
      longest[target.name] = std::max(longest[target.name], target.seconds);
  }
  RunResult merged = merge(std::move(runs));
  merged.seed = job.whole.seed;
  for (TargetResult& target : merged.targets) {
    target.is_unfinished |=
        target.parts.empty() ||
        std::ssize(target.parts) < target.parts.begin()->shard.count / job.whole.shard.count;
    target.parts = {job.whole};
    target.is_merged = false;
    target.seconds = longest[target.name];
  }
  return merged;
}

std::string error_message_of(const ChildProcess& child) {
  std::string said = child.output();
  said.erase(said.find_last_not_of('\n') + 1);
  if (const size_t at = said.rfind("kerncheck: "); at != std::string::npos) said.erase(0, at + 11);
  return said.substr(said.size() - std::min(said.size(), kMaxErrorBytes));
}

// Runs the commands at once and waits for all. Returns the status and the error message of one that
// ended without a verdict, or status 0 if none did.
CommandResult supervise(const std::vector<std::vector<std::string>>& commands,
                        const ShardedJob& job, const std::function<void(RunResult)>& on_progress) {
  std::list<ChildProcess> children;
  for (const auto& command : commands)
    children.emplace_back([&](const Channel& /*parent*/) { become(command); },
                          ChildProcess::Code::ours);
  CommandResult worst;
  bool stops = false, has_stopped = false;
  for (auto due = std::chrono::steady_clock::now() + 1s; !children.empty();
       std::this_thread::sleep_for(10ms)) {
    children.remove_if([&](ChildProcess& child) {
      if (!child.has_ended()) return false;
      const int status = child.finish();
      stops |= status == kRefused || (status == kFoundSomething && job.fails_fast);
      const bool has_verdict = status == 0 || status == kFoundSomething || status == 3;
      if (!has_verdict && !has_stopped) worst = {status, error_message_of(child)};
      return true;
    });
    if ((stops || interrupted()) && !std::exchange(has_stopped, true)) {
      for (const ChildProcess& child : children) child.signal(SIGINT);
    }
    if (std::chrono::steady_clock::now() < due) continue;
    const auto start = std::chrono::steady_clock::now();
    try {
      on_progress(merge_shard_reports(job));
    } catch (const InputError&) {
      // A shard has just withdrawn a finding that its report still named.
      due = start;
    }
    due = std::max(start + 1s, start + 20 * (std::chrono::steady_clock::now() - start));
  }
  return worst;
}

bool has_finished(const std::filesystem::path& folder) {
  return exists(folder / "report.json") &&
         std::ranges::none_of(load_report(folder).targets, &TargetResult::is_unfinished);
}

std::vector<std::string> base_command(const ShardedJob& job) {
  std::vector<std::string> command{std::filesystem::canonical("/proc/self/exe")};
  command.insert(command.end(), job.arguments.begin(), job.arguments.end());
  return command;
}

std::vector<std::vector<std::string>> local_commands(const ShardedJob& job) {
  std::vector<std::vector<std::string>> commands;
  const Shard& whole = job.whole.shard;
  for (int64_t number = 0; number < job.jobs; ++number) {
    const Shard shard{whole.index + whole.count * number, whole.count * job.jobs};
    const auto folder = job.out / "shards" / fmt::format("{}-of-{}", shard.index, shard.count);
    if (has_finished(folder)) continue;
    std::vector<std::string>& command = commands.emplace_back(base_command(job));
    command.insert(command.begin() + 2, {"--shard=" + shard.name(), "--out=" + folder.string()});
  }
  return commands;
}

CommandResult run_on_cluster(const ShardedJob& job,
                             const std::function<void(RunResult)>& on_progress) {
  const std::string python = python::chosen_python("");
  std::vector<std::string> command{python,
                                   "-P",
                                   python::package_folder() / "cluster.py",
                                   job.scheduler,
                                   job.whole.shard.name(),
                                   std::to_string(job.jobs),
                                   job.out / "shards"};
  std::ranges::move(base_command(job), std::back_inserter(command));
  CommandResult result = supervise({command}, job, on_progress);
  if (result.status != kLacksDask) return result;
  if (!python::install_framework(python, "distributed"))
    throw InputError("--scheduler needs Dask: {} -m pip install distributed", python);
  return supervise({command}, job, on_progress);
}

// Earlier shards can be resumed only if the job is cut into as many again. A cluster job with no
// --jobs adopts their number.
void drop_shards_of_other_count(ShardedJob& job) {
  for (const std::filesystem::path& folder : shard_folders(job.out)) {
    const std::string name = folder.filename();
    const int64_t count = std::strtoll(&name[name.rfind('-') + 1], nullptr, 10);
    if (job.jobs == 0) job.jobs = count / job.whole.shard.count;
    if (count != job.jobs * job.whole.shard.count) return salvage_shards(job.out);
  }
}

// For each target in a shard's report: the code and the settings that it ran with.
std::set<std::string> configurations_of(const std::filesystem::path& folder) {
  std::set<std::string> subjects;
  for (const TargetResult& target : load_report(folder).targets) {
    subjects.insert(fmt::format("{} {} {} {} {} {}", target.name, target.fingerprint,
                                target.contract, target.engine, target.device.description,
                                join(target.only)));
  }
  return subjects;
}

// A shard that an earlier run finished is reused, unless the shards that have just run show that
// the code or the settings have changed since.
CommandResult run_to_end(const ShardedJob& job, const std::function<void(RunResult)>& on_progress) {
  const auto run = [&] {
    return job.scheduler.empty() ? supervise(local_commands(job), job, on_progress)
                                 : run_on_cluster(job, on_progress);
  };
  std::vector<std::filesystem::path> earlier = shard_folders(job.out);
  std::erase_if(earlier, std::not_fn(has_finished));
  CommandResult worst = run();
  if (earlier.empty() || worst.status != 0 || interrupted()) return worst;
  std::set<std::string> now;
  for (const std::filesystem::path& folder : shard_folders(job.out)) {
    if (std::ranges::count(earlier, folder) == 0 && exists(folder / "report.json"))
      now = configurations_of(folder);
  }
  std::erase_if(earlier, [&](const auto& folder) { return configurations_of(folder) == now; });
  for (const std::filesystem::path& folder : earlier) remove(folder / "report.json");
  return earlier.empty() ? worst : run();
}

}  // namespace

RunResult run_shards(ShardedJob job, const std::function<void(RunResult)>& on_progress) {
  const SignalGuard guard;
  if (!job.resumes) salvage_shards(job.out);
  drop_shards_of_other_count(job);
  const CommandResult worst = run_to_end(job, on_progress);
  if (worst.status == kRefused) throw InputError("{}", worst.output);
  RunResult merged = merge_shard_reports(job);
  if (merged.targets.empty() && !interrupted())
    throw Unsupported("no shard wrote a report: {}", worst.output);
  const bool has_failed_fast = job.fails_fast && !interrupted() && worst.status == 0;
  for (TargetResult& target : merged.targets) {
    if (worst.status != 0)
      target.add_doubt(fmt::format("a shard ended with status {}: {}", worst.status, worst.output));
    if (has_failed_fast && !target.findings.empty()) target.is_unfinished = false;
  }
  return merged;
}

void salvage_shards(const std::filesystem::path& out) {
  for (const std::filesystem::path& folder : shard_folders(out)) {
    for (const std::filesystem::path& file : files_under(folder / "findings", ".json")) {
      const std::filesystem::path kept = out / "findings" / file.filename();
      if (!exists(kept)) save_finding(load_finding(file), kept);
    }
  }
  remove_shards(out);
}

// A kill must not leave a report whose findings are gone.
void remove_shards(const std::filesystem::path& out) {
  for (const std::filesystem::path& folder : shard_folders(out)) {
    remove(folder / "report.json");
    remove_all(folder);
  }
  std::error_code if_not_empty;
  if (is_directory(out / "shards")) remove(out / "shards", if_not_empty);
}

}  // namespace kerncheck
