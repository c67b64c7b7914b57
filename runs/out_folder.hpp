#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <set>
#include <string>

#include "core/result.hpp"

namespace kerncheck {

/// The folder that receives a run's reports and findings. At every moment each file in it is whole,
/// and the report names only findings that are there. A finding of an earlier run is never removed.
class OutFolder {
 public:
  explicit OutFolder(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // On a full disk these do nothing, since a later try may succeed.

  void save(const Finding& finding);
  /// Unless that would put an unshrunk finding in place of a shrunk one.
  void save_sighting(const Finding& finding);
  /// Its file goes once a report has been written without it.
  void withdraw(const Finding& finding);
  /// Whether findings have changed, or enough time has passed, for another checkpoint.
  [[nodiscard]] bool wants_checkpoint() const;
  void checkpoint(const RunResult& run);

  /// Writes the findings and the reports. Throws InputError if it cannot.
  void write(const RunResult& run);

 private:
  using Clock = std::chrono::steady_clock;

  void write_reports(const RunResult& run);

  std::filesystem::path path_;
  std::set<std::string> earlier_, withdrawn_;
  Clock::time_point due_;
};

}  // namespace kerncheck
