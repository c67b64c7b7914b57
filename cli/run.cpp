#include "cli/run.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "core/util/error.hpp"

#include "reports/json_report.hpp"
#include "reports/terminal.hpp"
#include "runs/merge.hpp"
#include "runs/source_excerpts.hpp"
#include "targets/file/generated_file.hpp"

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
    finding.in_report.anchors = anchors_of(finding);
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
    if (finding.in_report.anchors.empty()) finding.in_report.anchors = anchors_of(finding);
    if (!result.device.runs_code()) continue;  // There is no kernel to run again.
    if (!finding.model_arguments.empty()) {
      finding.in_report.rerun = fmt::format("{} tags {}", program(), finding.model_arguments);
      continue;
    }
    if (finding.defect.host && finding.defect.host->saved_launch.empty() &&
        finding.defect.host->caller.empty() && !finding.defect.host->command.empty()) {
      finding.in_report.rerun = fmt::format("{} run {}", program(), finding.defect.host->command);
      continue;
    }
    // A merge keeps the interpreter that each finding was made with.
    const size_t own = finding.in_report.rerun.find(".json --python ");
    finding.in_report.rerun = fmt::format(
        "{} repro {}{}", program(),
        out_ ? shell_word(out_->path() / finding_path(finding)) : replayed_,
        python.empty() && own != std::string::npos ? finding.in_report.rerun.substr(own + 5)
                                                   : python);
  }
}

Finding Run::filed(const Finding& finding) const {
  TargetResult result{.findings = {finding}};
  file_findings(result);
  return result.findings[0];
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

// With no target named, --cases chooses among the bundled ones.
bool Run::is_left_out(const TargetResult& target) const {
  return options_.has_default_targets && options_.plan.shard.count == 1 && !target.only.empty() &&
         target.coverage.suite.empty() && target.doubts.empty() && !target.is_unfinished;
}

void Run::show(TargetResult result) const {
  if (is_left_out(result)) return;
  for (Finding& finding : result.findings) {
    if (options_.updates_baseline && !finding.in_report.known)
      finding.in_report.known =
          options_.reason.empty() ? "it is being added to the baseline" : options_.reason;
  }
  say(format_result(result));
}

void Run::doubt_unused_patterns() {
  std::vector<TargetResult> unused;
  for (const std::string& pattern : options_.plan.only) {
    const SearchPlan alone{.only = {pattern}};
    const auto may_use = [&](const TargetResult& target) {
      return target.is_unfinished || !target.doubts.empty() || target.new_findings() > 0 ||
             std::ranges::any_of(target.coverage.suite,
                                 [&](const auto& cell) { return alone.wants(cell.first); });
    };
    if (std::ranges::any_of(result_.targets, may_use)) continue;
    unused.push_back(
        {.name = pattern, .doubts = {"no cell has a name that matches this pattern of --cases"}});
    show(unused.back());
  }
  result_.targets.insert(result_.targets.end(), unused.begin(), unused.end());
}

void Run::conclude(TargetResult result) {
  result_.targets.resize(std::max(result_.targets.size(), next_ + 1));
  result_.targets[next_] = completed(std::move(result));
  carried_.reset();
  show(result_.targets[next_++]);
  if (out_ && next_ < result_.targets.size()) out_->checkpoint(result_);
}

template <class Runner>
void Run::conduct(const std::string& name, const std::function<std::unique_ptr<Runner>()>& open,
                  const std::function<TargetResult(Runner&)>& work) {
  if (next_ == result_.targets.size()) expect({name});
  TargetResult result{.name = name};
  try {
    show_status("compiling");
    std::unique_ptr<Runner> runner;
    try {
      runner = open();
    } catch (const InputError&) {
      show_status("");
      throw;
    }
    // An earlier run's verdict must not stand for this one, and a bad folder shows now.
    if (out_ && next_ == 0 && !options_.resumes) out_->write(result_);
    const std::string device = format_device(runner->blank_result());
    if (device != std::exchange(device_shown_, device)) say(device);
    result = work(*runner);
  } catch (const Unsupported& reason) {
    result.doubts.emplace_back(reason.what());
  }
  conclude(std::move(result));
}

void Run::target(const std::string& name, const TargetOptions& setup,
                 const std::function<TargetResult(CaseRunner&)>& work) {
  conduct<CaseRunner>(
      std::filesystem::path(name).stem(), [&] { return open_runner(name, setup); }, work);
}

void Run::generated(const std::string& name, const std::string& text, const TargetOptions& setup,
                    const std::function<TargetResult(KernelRunner&)>& work) {
  const std::filesystem::path file = write_generated_target(out_->path() / "targets", name, text);
  conduct<KernelRunner>(name, [&] { return std::make_unique<KernelRunner>(file, setup); }, work);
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
    if (!target.device.description.empty() && !is_left_out(target) &&
        device != std::exchange(device_shown_, device))
      say(device);
    show(target);
  }
  if (whole) return;
  if (options_.command.empty()) show_status(format_progress(result_.targets[0]));
  out_->checkpoint(result_);
}

SearchListener Run::listener() {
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
  if (options_.plan.shard.count == 1) doubt_unused_patterns();
  std::erase_if(result_.targets, [&](const TargetResult& target) { return is_left_out(target); });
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
