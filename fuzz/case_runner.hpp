#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "core/results/result.hpp"
#include "fuzz/target_options.hpp"

namespace kerncheck {

class Search;
struct SearchListener;
struct SearchPlan;

/// An opened target together with the oracle that judges it: give it a case, and it says what is
/// wrong. KernelRunner runs one function on many inputs, and GraphRunner runs many small programs
/// on one framework. Searching, replaying and the commands use both through this interface.
class CaseRunner {
 public:
  explicit CaseRunner(TargetOptions options) : options_(std::move(options)) {}
  CaseRunner(const CaseRunner&) = delete;
  CaseRunner& operator=(const CaseRunner&) = delete;
  virtual ~CaseRunner() = default;

  [[nodiscard]] const TargetOptions& options() const { return options_; }

  /// A result with no cases yet: the target's name, device, contract and versions.
  [[nodiscard]] virtual TargetResult blank_result() const = 0;

  /// The search that suits this runner. It keeps references to the runner and to both arguments.
  virtual std::unique_ptr<Search> make_search(const SearchPlan& plan,
                                              const SearchListener& listener) = 0;
  /// Whether that search must run in a child process; see run_campaign.
  [[nodiscard]] virtual bool searches_in_child() const = 0;

  /// Fits a saved case, which may come from another target or an older target file, to this target.
  /// Throws InputError or Unsupported, with the reason, if it cannot be made to fit.
  virtual Case adapt(Case saved) = 0;
  /// Why the target does not allow a case, or nothing if it does.
  [[nodiscard]] virtual std::optional<std::string> refuse(const Case& test) const = 0;

  /// Runs `test`, which is the adapted case of the finding `saved`, and returns the finding that it
  /// gives now, if any. The finding is shrunk further if `shrink_effort`, a multiple of a search's
  /// effort, is above zero. Coverage and notes go into `result`. Throws Unsupported if the run
  /// shows neither that the bug is there nor that it is gone.
  virtual std::optional<Finding> reproduce(const Finding& saved, const Case& test,
                                           int shrink_effort, TargetResult& result) = 0;
  /// The text of a program, to be saved at `path`, that shows a finding without kerncheck. Throws
  /// InputError if the target has no such form.
  virtual std::string standalone_program(const Finding& finding,
                                         const std::filesystem::path& path) = 0;

  /// Adds what the target itself has recorded so far, such as the source lines that have run.
  virtual void add_target_coverage(TargetResult& result) const = 0;

 private:
  TargetOptions options_;
};

/// Opens a target file, or a built-in target by its name. Throws InputError for a mistake in the
/// target, and Unsupported if this machine cannot run it.
std::unique_ptr<CaseRunner> open_runner(const std::string& target, const TargetOptions& options);

}  // namespace kerncheck
