#pragma once

// Findings and results that are made by hand, for the tests of runs/ and reports/.

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "core/results/result.hpp"
#include "core/util/error.hpp"
#include "core/util/files.hpp"

namespace kerncheck {

/// A finding of the target "scale" at a line of k.cu, whose input x holds 1, 2, ..., n.
inline Finding finding_at(const std::string& kind, int line, int64_t n = 2) {
  Finding finding;
  finding.defect.kind = kind;
  finding.defect.summary = "it went wrong";
  finding.defect.site.file = "k.cu";
  finding.defect.site.line = line;
  finding.defect.tensor = "y";
  finding.target_name = "scale";
  finding.found_at = finding.test.dims = {{"n", n}};
  TensorSlice& x = finding.test.tensors["x"] = {Tensor::zeros(DType::f32, {n}), {0, {1}}, "ramp"};
  for (int64_t i = 0; i < n; ++i) x.tensor.set_value(i, static_cast<double>(i + 1));
  return finding;
}

/// A finished search of the target "scale", of 100 cases in two seconds with seed 1.
inline TargetResult search_with(std::vector<Finding> findings = {}) {
  TargetResult result;
  result.name = "scale";
  result.contract = "standard";
  result.engine = "libfuzzer";
  result.device = {"cpu", "the executor", {"race"}, {"speed"}};
  result.coverage.cases = 100;
  result.seconds = 2;
  result.parts = {ShardRun{1, {}}};
  result.findings = std::move(findings);
  return result;
}

inline RunResult run_of(std::vector<TargetResult> targets) { return {1, std::move(targets)}; }

inline std::vector<std::string> signatures_of(const std::vector<Finding>& findings) {
  std::vector<std::string> signatures;
  signatures.reserve(findings.size());
  for (const Finding& finding : findings) signatures.push_back(finding.defect.signature());
  return signatures;
}

/// Matches a function that throws an InputError whose message holds `cause`.
inline auto IsRefusedFor(const std::string& cause) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(cause));
}

/// Gives each test an empty folder, and removes it afterwards.
class InScratchFolder : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = std::filesystem::temp_directory_path() / "kerncheck-test-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
  }
  void TearDown() override { remove_all(folder); }

  void write(const std::string& name, const std::string& text) const {
    write_file(folder / name, text);
  }
  [[nodiscard]] std::string read(const std::string& name) const {
    return read_file(folder / name, 1);
  }
  [[nodiscard]] bool has(const std::string& name) const { return exists(folder / name); }

  std::filesystem::path folder;
};

}  // namespace kerncheck
