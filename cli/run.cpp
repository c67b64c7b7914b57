#include "cli/run.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "core/error.hpp"
#include "core/files.hpp"
#include "reports/json_report.hpp"
#include "reports/terminal.hpp"
#include "runs/merge.hpp"
#include "runs/quoting.hpp"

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

Run::Run(const Options& options, std::optional<uint64_t> seed) : options_(options), result_{seed} {
  if (!options.baseline.empty()) baseline_ = Baseline(options.baseline, options.updates_baseline);
  if (!options.out.empty()) out_.emplace(options.out);
  if (seed) say(fmt::format("seed {}\n", *seed));
}

std::function<bool(const Finding&)> Run::knowing(const std::string& contract) const {
  return [this, contract](Finding finding) {
    finding.filing.anchors = anchors_of(finding);
    return baseline_.knows(finding, contract);
  };
}

TargetResult Run::pending(const std::string& name) const {
  TargetResult result{.name = name, .is_unfinished = true};
  if (result_.seed) result.parts = {{*result_.seed, options_.plan.shard}};
  return result;
}

void Run::expect(const std::vector<std::string>& names) {
  for (const std::string& name : names) result_.targets.push_back(pending(name));
}

void Run::file_findings(TargetResult& result) const {
  const std::string python =
      options_.setup.python.empty() ? "" : " --python " + shell_word(options_.setup.python);
  for (Finding& finding : result.findings) {
    if (finding.filing.anchors.empty()) finding.filing.anchors = anchors_of(finding);
    if (result.device.name == "none") continue;  // No kernel gave its outputs.
    // A merge keeps the interpreter that each finding was made with.
    const size_t own = finding.filing.rerun.find(".json --python ");
    finding.filing.rerun = fmt::format(
        "{} repro {}{}", program(),
        out_ ? shell_word(out_->path() / finding_path(finding)) : replayed_,
        python.empty() && own != std::string::npos ? finding.filing.rerun.substr(own + 5) : python);
  }
}

TargetResult Run::completed(TargetResult result) const {
  if (carried_) combine(result, *carried_);
  result.parts = pending("").parts;
  result.only = options_.plan.only;
  result.versions["kerncheck"] = KERNCHECK_VERSION;
  quote_sources(result);
  file_findings(result);
  baseline_.apply(result);
  return result;
}

void Run::conclude(TargetResult result) {
  result_.targets.resize(std::max(result_.targets.size(), next_ + 1));
  result_.targets[next_] = completed(std::move(result));
  carried_.reset();
  say(format_result(result_.targets[next_++]));
  if (out_ && next_ < result_.targets.size()) out_->checkpoint(result_);
}

template <class Opened, class Subject>
void Run::conduct(const std::string& name, const Subject& subject, const Setup& setup,
                  const std::function<TargetResult(Opened&)>& work) {
  if (next_ == result_.targets.size()) expect({name});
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
    if (out_ && next_ == 0 && !options_.resumes) out_->write(result_);
    const std::string device = format_device(examiner->blank_result());
    if (device != std::exchange(device_shown_, device)) say(device);
    result = work(*examiner);
  } catch (const Unsupported& reason) {
    result.doubts.emplace_back(reason.what());
  }
  conclude(std::move(result));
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
  const std::filesystem::path file = out_->path() / "targets" / (name + ".toml");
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
  conclude(std::move(result));
}

void Run::take(RunResult merged, bool whole) {
  if (!merged.targets.empty()) result_ = std::move(merged);
  for (TargetResult& target : result_.targets) {
    target.is_unfinished |= !whole;
    file_findings(target);
    if (!options_.baseline.empty()) baseline_.apply(target);  // Otherwise each run's word stands.
    if (!whole) continue;
    const std::string device = format_device(target);
    if (!target.device.description.empty() && device != std::exchange(device_shown_, device))
      say(device);
    say(format_result(target));
  }
  if (whole) return;
  show_status(format_progress(result_.targets[0]));
  out_->checkpoint(result_);
}

Listener Run::listener() {
  return {[this](const TargetResult& result) {
            show_status(format_progress(result));
            if (!out_->wants_checkpoint()) return;
            result_.targets[next_] = completed(result);
            result_.targets[next_].is_unfinished = true;
            out_->checkpoint(result_);
          },
          [this](const Finding& finding) { out_->save(finding); },
          [this](const Finding& finding) { out_->withdraw(finding); },
          [this](const Finding& finding) { out_->save_sighting(finding); }};
}

int Run::finish() {
  // A pattern that names some targets' cases leaves the others out.
  const auto is_left_out = [](const TargetResult& target) {
    return !target.only.empty() && target.coverage.suite.empty() && target.doubts.empty() &&
           !target.is_unfinished;
  };
  if (options_.plan.shard.count == 1 && !std::ranges::all_of(result_.targets, is_left_out))
    std::erase_if(result_.targets, is_left_out);
  if (out_) out_->write(result_);
  if (options_.updates_baseline) {
    say(printable(baseline_.update(result_, options_.reason)));
    for (TargetResult& target : result_.targets) baseline_.apply(target);
    if (out_) out_->write(result_);
  }
  if (out_) create_directories(out_->path() / "findings");
  const Verdict verdict = result_.verdict();
  if (verdict == Verdict::pass) return 0;
  return verdict == Verdict::fail ? 1 : 3;
}

}  // namespace kerncheck::cli
