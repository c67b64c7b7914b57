#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "cli/commands.hpp"
#include "fuzz/search/campaign.hpp"
#include "runs/baseline.hpp"
#include "runs/out_folder.hpp"

namespace kerncheck::cli {

/// One invocation of a command that runs cases. It opens each target in turn, prints its result,
/// applies the baseline, keeps the output folder up to date, and gives the exit code. With no
/// --out, nothing is written.
class Run {
 public:
  Run(const Options& options, std::optional<uint64_t> seed);

  [[nodiscard]] const Baseline& baseline() const { return baseline_; }
  /// A test of whether the baseline has a finding, for SearchPlan::is_known.
  [[nodiscard]] std::function<bool(const Finding&)> knowing(const std::string& contract) const;
  /// Names the targets that are to run. Until each has, the report lists it as unfinished.
  void expect(const std::vector<std::string>& names);

  /// Opens a target file or a built-in target, lets `work` run it, and prints the result.
  void target(const std::string& name, const TargetOptions& setup,
              const std::function<TargetResult(CaseRunner&)>& work);
  /// As `target`, for a target file that kerncheck has written. The file is kept in the output
  /// folder, so that its findings replay.
  void generated(const std::string& name, const std::string& text, const TargetOptions& setup,
                 const std::function<TargetResult(KernelRunner&)>& work);
  /// Prints a result that needed no target to run.
  void judged(const std::string& name, const std::function<TargetResult()>& work);
  /// Takes the merged results of shards or earlier runs. They are printed only once they are
  /// `whole`.
  void take(RunResult merged, bool whole);
  /// The finding with the command that replays it.
  [[nodiscard]] Finding filed(const Finding& finding) const;
  /// The latest target's result.
  [[nodiscard]] const TargetResult& latest() const { return result_.targets[next_ - 1]; }

  /// The running target goes on from what an earlier run of it had reached.
  void carry_on_from(TargetResult earlier) { carried_ = std::move(earlier); }
  /// Sets the arguments of the `repro` command that is printed when no finding is saved anew.
  void replays_with(std::string arguments) { replayed_ = std::move(arguments); }
  /// Saves each finding as it comes, and keeps the progress line and the checkpoints.
  [[nodiscard]] SearchListener listener();
  /// Writes the reports and returns the exit code.
  [[nodiscard]] int finish();

 private:
  template <class Runner>
  void conduct(const std::string& name, const std::function<std::unique_ptr<Runner>()>& open,
               const std::function<TargetResult(Runner&)>& work);
  [[nodiscard]] TargetResult pending(const std::string& name) const;
  [[nodiscard]] TargetResult completed(TargetResult result) const;
  void file_findings(TargetResult& result) const;
  [[nodiscard]] bool is_left_out(const TargetResult& target) const;
  void show(TargetResult result) const;
  void doubt_unused_patterns();
  void conclude(TargetResult result);

  const Options& options_;
  std::optional<OutFolder> out_;
  Baseline baseline_;
  RunResult result_;
  size_t next_ = 0;  // The target that is running, or is to run next.
  std::optional<TargetResult> carried_;
  std::string device_shown_;
  std::string replayed_;
};

/// Runs a saved finding. Returns what it shows now, if it still fails. `then` is
/// called while its target is still open.
std::optional<Finding> replay(
    Run& run, const Finding& saved, const Options& options, bool shrinks,
    const std::function<void(CaseRunner&, const TargetResult&)>& then = nullptr);

/// `fuzz` and `conform`: runs the options' plan on each of their targets, here or as shards.
int search(Options options);

/// Replays a finding of `kerncheck.check`. Returns its script, if --emit asks for one and the bug
/// is still there.
std::string replay_check(Run& run, const Finding& saved, const Options& options);

}  // namespace kerncheck::cli
