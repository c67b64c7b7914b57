#include "cli/run.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "fuzz/replay.hpp"
#include "reports/json_report.hpp"
#include "reports/terminal.hpp"

namespace kerncheck::cli {
namespace {

void show_status(const std::string& line) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r{}\033[K", line);
}

void say(const std::string& text) {
  show_status("");
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

// scripts/kerncheck says how it was called, so that a printed command works as it stands.
std::string program() {
  const char* name = std::getenv("KERNCHECK_COMMAND");
  return shell_word(name ? name : "kerncheck");
}

}  // namespace

Run::Run(std::filesystem::path out, std::optional<uint64_t> seed)
    : out_(std::move(out)), result_{seed} {
  if (seed) say(fmt::format("seed {}\n", *seed));
}

template <class Opened, class Subject>
void Run::conduct(const std::string& name, const Subject& subject, const Setup& setup,
                  const std::function<TargetResult(Opened&)>& work) {
  TargetResult result{.name = name};
  try {
    show_status("compiling");
    std::optional<Opened> examiner;
    try {
      examiner.emplace(subject, setup);
    } catch (const InputError&) {
      show_status("");
      throw;
    }
    // An earlier run's verdict must not stand for this one, and a bad folder shows now.
    if (!out_.empty() && result_.targets.empty())
      write_file(out_ / "report.json", format_json(result_));
    const std::string device = format_device(examiner->blank_result());
    if (device != std::exchange(device_shown_, device)) say(device);
    result = work(*examiner);
  } catch (const Unsupported& reason) {
    result.doubts.emplace_back(reason.what());
  }
  say(format_result(result, [&](const Finding& finding) {
    return program() + " repro " +
           (out_.empty() ? replayed_ : shell_word(out_ / finding_path(finding))) +
           (setup.python.empty() ? "" : " --python " + shell_word(setup.python));
  }));
  result_.targets.push_back(std::move(result));
}

void Run::target(const std::filesystem::path& file, const Setup& setup,
                 const std::function<TargetResult(Examiner&)>& work) {
  conduct(file.stem(), target_path(file), setup, work);
}

void Run::target(const GraphSubject& subject, const Setup& setup,
                 const std::function<TargetResult(GraphExaminer&)>& work) {
  conduct(subject.name, subject, setup, work);
}

void Run::generated(const std::string& name, const std::string& text, const Setup& setup,
                    const std::function<TargetResult(Examiner&)>& work) {
  const std::filesystem::path file = out_ / "targets" / (name + ".toml");
  write_file(file, text);
  target(file, setup, work);
}

void Run::judged(const std::string& name, const std::function<TargetResult()>& work) {
  TargetResult result{.name = name};
  try {
    result = work();
  } catch (const Unsupported& reason) {
    result.doubts.emplace_back(reason.what());
  }
  say(format_result(result, [](const Finding&) { return ""; }));
  for (const Finding& finding : result.findings) listener().on_finding(finding);
  result_.targets.push_back(std::move(result));
}

std::optional<Finding> Run::replay(
    const Finding& saved, const Options& options, bool shrinks,
    const std::function<void(Examiner&, const TargetResult&)>& then) {
  Setup setup = options.setup;
  if (setup.contract.empty()) setup.contract = saved.contract;
  // A GPU cannot see most of what the executor finds.
  if (setup.device == DeviceChoice::automatic && saved.device == "cpu")
    setup.device = DeviceChoice::cpu;
  replayed_ = shell_word(options.finding);
  if (!options.targets.empty() && !shrinks)
    replayed_ += " --target " + shell_word(options.targets[0]);
  const bool has_graph = !saved.test.program.steps.empty();
  const bool is_built_in = has_graph && saved.target_file.empty();
  if (options.targets.empty() && !is_built_in && !exists(saved.target_file)) {
    throw InputError("the finding's target file {} is not there; name it with --target",
                     saved.target_file.string());
  }
  const std::string name = !options.targets.empty() ? options.targets[0]
                           : is_built_in            ? saved.target_name
                                                    : saved.target_file.string();
  const auto work = [&](auto& examiner) { return kerncheck::replay(examiner, saved, shrinks); };
  if (const auto subject = find_graph_subject(name)) {
    target(*subject, setup, work);
  } else if (has_graph) {
    throw InputError("the finding holds a graph, and {} describes a kernel", name);
  } else {
    target(name, setup, [&](Examiner& examiner) {
      TargetResult result = work(examiner);
      if (then) then(examiner, result);
      return result;
    });
  }
  const auto& findings = result_.targets.back().findings;
  if (findings.empty()) return std::nullopt;
  if (!out_.empty()) listener().on_finding(findings[0]);
  return findings[0];
}

Listener Run::listener() const {
  return {[](const TargetResult& result) { show_status(format_progress(result)); },
          [this](const Finding& finding) { save_finding(finding, out_ / finding_path(finding)); },
          [this](const Finding& finding) { remove(out_ / finding_path(finding)); }};
}

int Run::finish() const {
  if (!out_.empty()) {
    create_directories(out_ / "findings");
    write_file(out_ / "report.json", format_json(result_));
  }
  const Verdict verdict = result_.verdict();
  if (verdict == Verdict::pass) return 0;
  return verdict == Verdict::fail ? 1 : 3;
}

}  // namespace kerncheck::cli
