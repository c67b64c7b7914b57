#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "cli/commands.hpp"
#include "fuzz/graphs/search.hpp"

namespace kerncheck::cli {

/// What the commands that run cases share: the terminal, the output folder and the exit code.
class Run {
 public:
  /// With an empty `out`, nothing is written.
  Run(std::filesystem::path out, std::optional<uint64_t> seed);

  /// Opens a target, lets `work` run it, and prints the result.
  void target(const std::filesystem::path& file, const Setup& setup,
              const std::function<TargetResult(Examiner&)>& work);
  /// The same for a target that takes graphs.
  void target(const GraphSubject& subject, const Setup& setup,
              const std::function<TargetResult(GraphExaminer&)>& work);
  /// The same for a target file that kerncheck has written, and keeps so that findings replay.
  void generated(const std::string& name, const std::string& text, const Setup& setup,
                 const std::function<TargetResult(Examiner&)>& work);
  /// Prints a result that needed no target to run, and saves its findings.
  void judged(const std::string& name, const std::function<TargetResult()>& work);
  /// Runs a saved finding. Returns what it shows now, if it still fails. For a kernel, `then` is
  /// called while its target is still open.
  std::optional<Finding> replay(
      const Finding& saved, const Options& options, bool shrinks,
      const std::function<void(Examiner&, const TargetResult&)>& then = nullptr);
  /// Saves each finding as it comes, and keeps the progress line.
  [[nodiscard]] Listener listener() const;
  /// Writes the report and returns the exit code.
  [[nodiscard]] int finish() const;

 private:
  template <class Opened, class Subject>
  void conduct(const std::string& name, const Subject& subject, const Setup& setup,
               const std::function<TargetResult(Opened&)>& work);

  std::filesystem::path out_;
  RunResult result_;
  std::string device_shown_;
  std::string replayed_;  // The arguments that replay a finding that is not saved anew.
};

}  // namespace kerncheck::cli
