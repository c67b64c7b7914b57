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

// One of these may show in several ways, and its smallest case depends on the way.
const std::map<std::string, std::string> kPipelineFaults{
    {"allows_extra_group",
     "async-hazard: the store at bulk_pipeline.cu:94 and the asynchronous copy's load at "
     "bulk.cuh:41"},
    {"compares_one_coordinate", "wrong-value: y["},
    {"drains_wrong_slots", "hang: threads wait here for an mbarrier's phase that never ends"},
    {"invariant_from_wrong_slot", "wrong-value: last["},
    {"long_prologue", "out-of-bounds: 8-byte load at element 0 of x_at"},
    {"marker_collides", "wrong-value: y["},
    {"missing_syncthreads",
     "race: the store at unsynchronised.cu:12 and the load at unsynchronised.cu:16"},
    {"missing_syncwarp",
     "race: the store at unsynchronised.cu:26 and the load at unsynchronised.cu:26"},
    {"missing_threadfence", "did not yet see another block's write at unsynchronised.cu:34"},
    {"never_drains", "runs=2"},
    {"never_flushes_last", "no thread stored this element"},
    {"overwrites_store",
     "async-hazard: the store at bulk_pipeline.cu:94 and the asynchronous copy's load at "
     "bulk.cuh:41"},
    {"refills_slot_in_use",
     "async-hazard: the asynchronous copy's store at bulk.cuh:35 and the load at "
     "bulk_pipeline.cu:94"},
    {"spills_into_next_row", "wrong-value: y["},
    {"stores_empty_grid", "uninitialized-read"},
    {"tracks_starts_only", "columns=2, rows=8, stages=1, steps=2"},
    {"waits_before_commit",
     "async-hazard: the store at bulk_pipeline.cu:94 and the asynchronous copy's load at "
     "bulk.cuh:41"},
};

std::vector<std::string> faults(bool of_pipelines) {
  std::vector<std::string> names = targets_in("kernels/faults");
  std::erase_if(names, [&](const std::string& name) {
    return kPipelineFaults.contains(name) != of_pipelines;
  });
  return names;
}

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

INSTANTIATE_TEST_SUITE_P(All, SeededFault, testing::ValuesIn(faults(false)), kByName);

class PipelineFault : public SeededFault {};

TEST_P(PipelineFault, IsFoundAndReplays) {
  // This one also gives wrong values with no hazard, and those come first.
  const bool has_two_symptoms = GetParam() == "refills_slot_in_use";
  const std::string target = source_path("kernels/faults/" + GetParam() + ".toml");
  ASSERT_THAT(has_two_symptoms ? fuzz(target, 1000) : fuzz(target, 1000, {"--fail-fast"}),
              Exits(1, kPipelineFaults.at(GetParam())));
  EXPECT_THAT(run({"repro", finding_file()}), Exits(1, findings().at(0).defect.summary));
}

INSTANTIATE_TEST_SUITE_P(All, PipelineFault, testing::ValuesIn(faults(true)), kByName);

TEST_F(Cli, TheCaseThatPartsTheTwoTrackersPassesOnWholeSlices) {
  ASSERT_THAT(fuzz(source_path("kernels/faults/tracks_starts_only.toml"), 1000, {"--fail-fast"}),
              Exits(1, "columns=2"));
  EXPECT_THAT(
      run({"repro", finding_file(), "--target", source_path("kernels/pipeline_slices.toml")}),
      Exits(0, "PASS"));
}

TEST_F(Cli, AMistakeInATableOfStartsIsNamed) {
  const std::string good = replaced(read(source_path("kernels/pipeline_slices.toml")),
                                    "pipeline.cu", source_path("kernels/pipeline.cu"));
  for (const auto& [key, says] : {std::pair("sorted = true", "cannot be sorted or unique"),
                                  {"range = [0, 1]", "y_at has both slices and a range"}}) {
    write("k.toml", replaced(good, "slices = {", std::string(key) + ", slices = {"));
    EXPECT_THAT(fuzz("k.toml", 10), Exits(2, says));
  }
}

std::vector<std::string> correct_targets() {
  std::vector<std::string> paths;
  for (const std::string folder : {"kernels/", "kernels/third_party/", "tests/kernels/"}) {
    for (const std::string& name : targets_in(folder))
      paths.push_back(source_path(folder + name).append(".toml"));
  }
  paths.push_back(
      source_path("kernels/ggml/ggml_soft_max.toml"));  // The others are slow to compile.
  return paths;
}

class CorrectKernel : public Cli, public testing::WithParamInterface<std::string> {};

TEST_P(CorrectKernel, Passes) {
  EXPECT_THAT(fuzz(GetParam(), 300), Exits(0, "PASS"));
  EXPECT_EQ(report("/targets/0/cases"), "300");
}

INSTANTIATE_TEST_SUITE_P(All, CorrectKernel, testing::ValuesIn(correct_targets()), kByName);

TEST_F(Cli, FindsTheCancellationInGgmlsNorm) {
  ASSERT_THAT(fuzz(source_path("kernels/ggml/ggml_norm.toml"), 300), Exits(1, "norm.cu:"));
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
