#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/results/result.hpp"

namespace kerncheck {

inline constexpr int kBaselineFormat = 1;

/// A TOML file that lists the findings which a project knows of and accepts, so that only new
/// findings fail a run. An entry matches a finding by its anchors, which survive edits elsewhere in
/// the source, or else by its signature. An entry is called fixed only when a run has shown that:
/// merely not finding the bug again leaves the entry "unseen".
class Baseline {
 public:
  /// An empty baseline, to which every finding is new.
  Baseline() = default;
  /// Reads the file. For a bad one, throws InputError with the file, the line and the cause.
  Baseline(std::filesystem::path file, bool may_be_missing);

  /// The findings that a target's entries have saved, for a run to replay. A case whose file is
  /// missing is left out.
  [[nodiscard]] std::vector<Finding> cases_of(const std::string& target) const;
  /// Whether an entry matches a finding from a run under `contract`. The caller fills in the
  /// finding's anchors first.
  [[nodiscard]] bool knows(const Finding& finding, const std::string& contract) const;
  /// Marks the known findings, and lists the entries that were not found.
  void apply(TargetResult& result) const;
  /// Rewrites the file: adds the run's new findings, removes the fixed entries, and keeps all other
  /// text as it was typed. Returns a line that says what changed. This object still holds the fixed
  /// entries, so that the run's report can list them.
  std::string update(const RunResult& run, const std::string& reason);

 private:
  /// One `[[known]]` table of the file.
  struct Entry {
    std::string target, signature, reason, device, contract;
    std::vector<std::string> anchors;
    std::filesystem::path saved_case;
    mutable std::string
        saved_case_key;  ///< Read when first needed, and kept, since an update removes the file.
    bool is_flaky = false, has_lost_its_case = false;
    int line = 0;  ///< Where the table starts in the file.

    [[nodiscard]] bool matches(const Finding& finding, const std::string& contract_used) const;
    [[nodiscard]] bool is_seen_in(const TargetResult& result) const;
    [[nodiscard]] bool is_fixed_in(const TargetResult& result) const;
  };

  [[nodiscard]] std::vector<Entry> parse(const std::string& text) const;
  [[nodiscard]] std::string text_without(const std::vector<const Entry*>& fixed) const;
  [[nodiscard]] std::string entry_for(const TargetResult& target, const Finding& finding,
                                      const std::string& reason,
                                      const std::string& case_file) const;
  [[nodiscard]] std::filesystem::path cases_folder() const;

  std::filesystem::path file_;
  std::string text_;
  std::vector<Entry> entries_;
};

}  // namespace kerncheck
