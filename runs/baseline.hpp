#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/result.hpp"

namespace kerncheck {

inline constexpr int kBaselineFormat = 1;

/// The findings that a project knows of, and has chosen to live with.
class Baseline {
 public:
  /// One that knows nothing.
  Baseline() = default;
  /// Throws InputError with the file, the line and the cause.
  Baseline(std::filesystem::path file, bool may_be_missing);

  /// The saved cases of a target's entries. It leaves out those whose files are gone.
  [[nodiscard]] std::vector<Finding> cases_of(const std::string& target) const;
  /// For a finding whose anchors are filled in, from a run under this contract.
  [[nodiscard]] bool knows(const Finding& finding, const std::string& contract) const;
  /// Marks the known findings, and lists the entries that were not found.
  void apply(TargetResult& result) const;
  /// Rewrites the file with the new findings and without the fixed ones, and keeps all else as it
  /// was typed. Returns a line that says what changed. This object keeps the fixed entries.
  std::string update(const RunResult& run, const std::string& reason);

 private:
  struct Entry {
    std::string target, signature, reason, device, contract;
    std::vector<std::string> anchors;
    std::filesystem::path saved_case;
    bool is_flaky = false, has_lost_its_case = false;
    int line = 0;

    [[nodiscard]] bool matches(const Finding& finding, const std::string& contract_used) const;
    [[nodiscard]] bool is_seen_in(const TargetResult& result) const;
    [[nodiscard]] bool is_fixed_in(const TargetResult& result) const;
  };

  [[nodiscard]] std::vector<Entry> parse(const std::string& text) const;
  [[nodiscard]] std::string text_without(const std::vector<const Entry*>& fixed) const;
  [[nodiscard]] std::string entry_for(const TargetResult& target, const Finding& finding,
                                      const std::string& reason) const;
  [[nodiscard]] std::filesystem::path cases_folder() const;

  std::filesystem::path file_;
  std::string text_;
  std::vector<Entry> entries_;
};

}  // namespace kerncheck
