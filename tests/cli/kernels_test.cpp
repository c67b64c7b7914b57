// The short form of scripts/nightly.

#include "tests/support/cli.hpp"

namespace kerncheck {
namespace {

struct Fault {
  std::string name, kind, dims;
  int line;
};

const std::vector<Fault> kFaults{
    {"add_bias", "misaligned", "n=4", 6},
    {"asserts_limit", "device-assert", "n=1000", 37},
    {"clobbers_input", "write-to-input", "n=1", 16},
    {"divergent_barrier", "barrier-divergence", "cols=2, rows=1", 32},
    {"drops_tail", "unwritten-output", "n=3", 25},
    {"half_partials", "wrong-value", "cols=1, rows=1", 51},
    {"never_ends", "hang", "n=256", 0},
    {"offset_overflow", "out-of-bounds", "cols=1, rows=3", 55},
    {"one_past_end", "out-of-bounds", "n=1", 10},
    {"one_size", "wrong-value", "n=27183", 32},
    {"shared_overrun", "out-of-bounds", "cols=301, rows=1", 42},
    {"stale_partials", "uninitialized-read", "cols=1, rows=1", 20},
    {"unshifted_softmax", "wrong-value", "cols=1, rows=1", 60},
};

class SeededFault : public Cli, public testing::WithParamInterface<std::string> {};

TEST_P(SeededFault, IsFoundOnceAndShrunkToItsMinimum) {
  const auto fault = std::ranges::find(kFaults, GetParam(), &Fault::name);
  ASSERT_NE(fault, kFaults.end());
  const bool slow = fault->kind == "hang";
  const std::string target = source_path("kernels/faults/" + fault->name + ".toml");
  ASSERT_THAT(slow ? fuzz(target, 1000, {"--fail-fast"}) : fuzz(target, 1000),
              Exits(1, fault->kind));
  const std::vector<Finding> found = findings();
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].defect.kind, fault->kind);
  EXPECT_EQ(describe(found[0].test.dims), fault->dims);
  if (slow) return;  // A hang is seen on any line of its loop.
  EXPECT_EQ(found[0].defect.site.line, fault->line);
  EXPECT_THAT(run({"repro", finding_file()}), Exits(1, found[0].defect.summary));
}

const auto kByName = [](const auto& row) {
  return std::filesystem::path(row.param).stem().string();
};

INSTANTIATE_TEST_SUITE_P(All, SeededFault, testing::ValuesIn(targets_in("kernels/faults")),
                         kByName);

std::vector<std::string> correct_targets() {
  std::vector<std::string> paths;
  for (const std::string folder : {"kernels/", "kernels/third_party/", "tests/kernels/"}) {
    for (const std::string& name : targets_in(folder)) {
      if (name != "ggml_norm") paths.push_back(source_path(folder + name).append(".toml"));
    }
  }
  return paths;
}

class CorrectKernel : public Cli, public testing::WithParamInterface<std::string> {};

TEST_P(CorrectKernel, Passes) {
  EXPECT_THAT(fuzz(GetParam(), 300), Exits(0, "PASS"));
  EXPECT_EQ(report("/targets/0/cases"), "300");
}

INSTANTIATE_TEST_SUITE_P(All, CorrectKernel, testing::ValuesIn(correct_targets()), kByName);

TEST_F(Cli, FindsTheCancellationInGgmlsNorm) {
  ASSERT_THAT(fuzz(source_path("kernels/third_party/ggml_norm.toml"), 300), Exits(1, "norm.cu:47"));
  EXPECT_EQ(findings().at(0).defect.kind, "wrong-value");
}

TEST_F(Cli, RapidCheckFindsAndShrinksToo) {
  const std::vector<std::string> engine{"--engine", "rapidcheck"};
  EXPECT_THAT(fuzz(source_path("kernels/faults/add_bias.toml"), 200, engine),
              Exits(1, "n=4, y starts at element 1"));
  EXPECT_THAT(fuzz(source_path("kernels/faults/offset_overflow.toml"), 500, engine),
              Exits(1, "[1073741824, 1]"));
  EXPECT_THAT(fuzz(source_path("kernels/softmax.toml"), 100, engine), Exits(0, "100 cases"));
}

}  // namespace
}  // namespace kerncheck
