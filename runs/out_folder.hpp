#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <set>
#include <string>

#include "core/results/result.hpp"
#include "runs/folder_lock.hpp"

namespace kerncheck {

/// The `--out` folder, which receives a run's reports, and its findings in findings/. It is written
/// during the run, so that a kill loses no finding. At every moment each file is complete, and the
/// report names only findings that are there. A finding of an earlier run is never removed.
class OutFolder {
 public:
  /// Throws InputError if another run is using the folder, or if a report would replace a file
  /// there that kerncheck did not write.
  explicit OutFolder(std::filesystem::path path);

  /// Makes each pass in an earlier run's reports inconclusive, and keeps all else in them. Then a
  /// run that ends before it has a verdict of its own leaves no pass behind.
  void retire_earlier_passes();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // On a full disk `save`, `save_sighting` and `checkpoint` do nothing, since a later try may
  // succeed.

  /// Writes the file of a finding that has been shrunk.
  void save(const Finding& finding);
  /// Writes the file of a sighting: a finding that has just been seen, and is not yet shrunk. An
  /// earlier run's file of the same name is kept, since its case is already shrunk.
  void save_sighting(const Finding& finding);
  /// Takes back a finding that was not confirmed, or was merged into another. Its file is removed
  /// only after a report has been written that does not name it.
  void withdraw(const Finding& finding);
  /// Whether findings have changed, or enough time has passed, for another checkpoint.
  [[nodiscard]] bool wants_checkpoint() const;
  /// Writes the reports of a run in progress, and any finding that has no file yet.
  void checkpoint(const RunResult& run);

  /// Writes all the findings and reports. Throws InputError if it cannot.
  void write(const RunResult& run);

 private:
  using Clock = std::chrono::steady_clock;

  void write_reports(const RunResult& run);

  std::filesystem::path path_;
  FolderLock lock_;
  std::set<std::string> earlier_;    ///< The files that were in findings/ before this run.
  std::set<std::string> withdrawn_;  ///< The files to remove after the next report.
  Clock::time_point due_;            ///< When the next checkpoint is wanted.
};

}  // namespace kerncheck
