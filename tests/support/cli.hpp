#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "core/results/finding.hpp"
#include "targets/process/child_process.hpp"

namespace kerncheck {

std::string source_path(const std::string& relative);
std::string kerncheck_binary();
std::string fake_driver_folder();
/// The names of the target files in a folder of the checkout.
std::vector<std::string> targets_in(const std::string& folder);

/// Runs the real command in a folder of its own, on the CPU unless told otherwise.
class Cli : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override { remove_all(folder); }

  [[nodiscard]] CommandResult run(std::vector<std::string> args) const;
  [[nodiscard]] CommandResult fuzz(const std::string& target, int runs,
                                   const std::vector<std::string>& more = {}) const;
  void write(const std::string& name, const std::string& contents) const;
  [[nodiscard]] std::string read(const std::string& name) const;
  /// The value at a JSON pointer in out/report.json, as JSON.
  [[nodiscard]] std::string report(const std::string& pointer) const;
  /// The path of a finding in the report.
  [[nodiscard]] std::string finding_file(int index = 0) const;
  [[nodiscard]] std::vector<Finding> findings() const;

  std::filesystem::path folder;
};

/// `text` with the first `from` replaced, which must be there.
std::string replaced(std::string text, const std::string& from, const std::string& to);

MATCHER_P2(Exits, status, text, "") {
  return arg.status == status && arg.output.find(text) != std::string::npos;
}

inline void PrintTo(const CommandResult& result, std::ostream* out) {
  *out << "exit " << result.status << '\n' << result.output;
}

}  // namespace kerncheck
