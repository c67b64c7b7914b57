#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "cli/commands.hpp"
#include "fuzz/graphs/search.hpp"
#include "runs/baseline.hpp"
#include "runs/out_folder.hpp"

namespace kerncheck::cli {

/// What the commands that run cases share: the terminal, the output folder, the baseline and the
/// exit code. With no --out, nothing is written.
class Run {
 public:
  Run(const Options& options, std::optional<uint64_t> seed);

  [[nodiscard]] const Baseline& baseline() const { return baseline_; }
  /// See Plan::is_known.
  [[nodiscard]] std::function<bool(const Finding&)> knowing(const std::string& contract) const;
  /// Until each of these has run, the report says that it has not.
  void expect(const std::vector<std::string>& names);

  /// Opens a target, lets `work` run it, and prints the result.
  void target(const std::filesystem::path& file, const Setup& setup,
              const std::function<TargetResult(Examiner&)>& work);
  /// The same for a target that takes graphs.
  void target(const GraphSubject& subject, const Setup& setup,
              const std::function<TargetResult(GraphExaminer&)>& work);
  /// The same for a target file that kerncheck has written, and keeps so that findings replay.
  void generated(const std::string& name, const std::string& text, const Setup& setup,
                 const std::function<TargetResult(Examiner&)>& work);
  /// Prints a result that needed no target to run.
  void judged(const std::string& name, const std::function<TargetResult()>& work);
  /// Takes what other runs found. Only a `whole` is printed.
  void take(RunResult merged, bool whole);
  /// The latest target's result.
  [[nodiscard]] const TargetResult& latest() const { return result_.targets[next_ - 1]; }

  /// The running target goes on from what an earlier run of it had reached.
  void carry_on_from(TargetResult earlier) { carried_ = std::move(earlier); }
  /// The arguments that replay a finding that is not saved anew.
  void replays_with(std::string arguments) { replayed_ = std::move(arguments); }
  /// Saves each finding as it comes, and keeps the progress line and the checkpoints.
  [[nodiscard]] Listener listener();
  /// Writes the reports and returns the exit code.
  [[nodiscard]] int finish();

 private:
  template <class Opened, class Subject>
  void conduct(const std::string& name, const Subject& subject, const Setup& setup,
               const std::function<TargetResult(Opened&)>& work);
  [[nodiscard]] TargetResult pending(const std::string& name) const;
  [[nodiscard]] TargetResult completed(TargetResult result) const;
  void file_findings(TargetResult& result) const;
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

/// Runs a saved finding. Returns what it shows now, if it still fails. For a kernel, `then` is
/// called while its target is still open.
std::optional<Finding> replay(
    Run& run, const Finding& saved, const Options& options, bool shrinks,
    const std::function<void(Examiner&, const TargetResult&)>& then = nullptr);

/// `fuzz` and `conform`: runs the options' plan on each of their targets, here or as shards.
int search(Options options);

}  // namespace kerncheck::cli
