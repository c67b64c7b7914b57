#include <unistd.h>

#include <csignal>

#include "tests/support/own_kernel.hpp"

namespace kerncheck {
namespace {

TEST_F(OwnKernel, TheSeedComesFirstAndRepeatsTheRun) {
  for (const char* engine : {"libfuzzer", "rapidcheck"}) {
    const auto outputs = [&](std::vector<std::string> args) {
      args.insert(args.begin(), {"fuzz", "k.toml", "--runs", "400", "--engine", engine});
      const std::string text = run(args).output;
      return std::pair(text.substr(0, text.find('\n')), report("/targets/0/outputs"));
    };
    const auto first = outputs({});
    ASSERT_THAT(first.first, testing::StartsWith("seed "));
    EXPECT_EQ(outputs({"--seed", first.first.substr(5)}), first);
    EXPECT_NE(outputs({"--seed", "0"}).second, first.second);
  }
}

TEST_F(OwnKernel, NothingUncheckedPasses) {
  EXPECT_THAT(fuzz("k.toml", 0), Exits(3, "no case was run"));
  const std::string kernel = read("k.cu");
  edit("k.cu", "if (i < n)", "if (n == 12345) asm volatile(\"pmevent 1;\");\n if (i < n)");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(3, "unsupported instruction pmevent at k.cu:3"));
  EXPECT_EQ(report("/verdict"), "\"inconclusive\"");
  write("k.cu", kernel);
  edit("k.toml", "2 * x", "x / 0");
  edit("k.toml", "[\"n\"] }", "[\"n\"], finite = true }");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(3, "zeros would have passed"));
}

TEST_F(OwnKernel, ZerosPassOnlyWhereNothingElseCould) {
  edit("k.cu", "2 * x[i]", "0");
  edit("k.toml", "[\"n\"] }", "[\"n\"], range = [0, 1e-39] }");
  EXPECT_THAT(fuzz("k.toml", 200), Exits(3, "zeros would have passed"));
  edit("k.toml", "2 * x", "0 * x");
  EXPECT_THAT(fuzz("k.toml", 200), Exits(0, "PASS"));
}

TEST_F(OwnKernel, ASlowKernelIsNoHang) {
  edit("k.cu", "if (i < n)", "for (int j = 0; j < 800000; ++j) asm volatile(\"\");\n if (i < n)");
  edit("k.cu", "for (", "\n#pragma unroll 1\nfor (");
  edit("k.toml", "[1, 300]", "[1, 2]");
  EXPECT_THAT(fuzz("k.toml", 2), Exits(0, "2 cases"));
}

TEST_F(OwnKernel, TwoCausesAreTwoFindings) {
  edit("k.cu", "if (i < n) y[i] = 2 * x[i];",
       "if (n == 7) y[n] = 0;\nif (n == 9) y[-1] = 0;\nif (i < n) y[i] = 2 * x[i];");
  ASSERT_THAT(fuzz("k.toml", 500), Exits(1, "2 findings"));
}

TEST_F(Cli, OneCauseWithTwoSymptomsIsOneFinding) {
  write("k.cu", R"(__global__ void sums(float* y, const float* x, long long stride, int cols) {
  float sum = 0;
  for (int i = 0; i < cols + (blockIdx.x == 0); ++i) sum += x[blockIdx.x * stride + i];
  y[blockIdx.x] = sum;
})");
  write("k.toml", R"toml(spec = "y = sum(x)"
dims = { rows = [1, 4], cols = [1, 9] }
tensors.x = { dtype = "f32", shape = ["rows", "cols"], strides = "rows" }
tensors.y = { dtype = "f32", shape = ["rows"] }
cuda = { source = "k.cu", kernel = "sums", grid = "rows", block = 1, args = ["y", "x", "x.stride[0]", "cols"] }
)toml");
  ASSERT_THAT(fuzz("k.toml", 300), Exits(1, "1 finding"));
  EXPECT_EQ(findings().at(0).defect.kind, "out-of-bounds");
  EXPECT_THAT(findings().at(0).also_seen_as, testing::Contains("uninitialized-read:k.cu:3"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "out/findings"), {}), 1);
}

TEST_F(Cli, AnOffsetThatWrapsIsOneFindingWhereverItLands) {
  for (const std::string name : {"softmax.toml", "softmax.cu", "reduce.cuh"}) {
    write(name, read(source_path("kernels/" + name)));
  }
  write("softmax.cu",
        replaced(read("softmax.cu"), "blockIdx.x * x_stride", "int(blockIdx.x * x_stride)"));
  EXPECT_THAT(fuzz("softmax.toml", 3000), Exits(1, "1 finding"));
  EXPECT_THAT(findings().at(0).also_seen_as, testing::Not(testing::IsEmpty()));
}

TEST_F(OwnKernel, ComparisonHintsReachASizeAndAValue) {
  edit("k.toml", "300", "5000");
  const std::string kernel = read("k.cu");
  edit("k.cu", "2 *", "(n % 4099 == 3217 ? 3 : 2) *");
  EXPECT_THAT(fuzz("k.toml", 2000, {"--fail-fast"}), Exits(1, "n=3217"));
  write("k.cu", replaced(kernel, "2 *", "(x[i] == 1234.5f ? 3 : 2) *"));
  EXPECT_THAT(fuzz("k.toml", 30000, {"--fail-fast"}), Exits(1, "x = [1234.5]"));
}

TEST_F(OwnKernel, AFindingFollowsItsProjectAndEndsWithItsBug) {
  const std::string fixed = read("k.cu");
  edit("k.cu", "i < n", "i < n && i != 70");
  ASSERT_THAT(fuzz("k.toml", 100), Exits(1, "n=71"));
  const std::string finding = finding_file();
  for (const std::string& name : {finding, std::string("k.toml")})
    write("moved/" + name, read(name));
  write("moved/k.cu", fixed);
  EXPECT_THAT(run({"repro", "moved/" + finding}), Exits(0, "PASS"));
  EXPECT_THAT(run({"repro", "moved/" + finding, "--target", "k.toml"}),
              Exits(1, "y[70] was never written"));
  EXPECT_THAT(run({"conform", "moved/k.toml", "--corpus", "out", "--out", "suite"}),
              Exits(0, "2001 cases"));
  edit("k.toml", "300", "70");
  EXPECT_THAT(run({"repro", finding}), Exits(3, "n cannot be 71"));
}

TEST_F(OwnKernel, ReduceShrinksASavedFinding) {
  edit("k.cu", "i < n", "i < n && i != 70");
  edit("k.toml", "[1, 300]", "[200, 300]");
  ASSERT_THAT(fuzz("k.toml", 10), Exits(1, "n=200"));
  edit("k.toml", "[200, 300]", "[1, 300]");
  EXPECT_THAT(run({"reduce", finding_file()}), Exits(1, "n=71"));
  EXPECT_EQ(findings().at(0).test.dims.at("n"), 71);
}

TEST_F(OwnKernel, ADamagedFindingExitsTwo) {
  edit("k.cu", "i < n", "i <= n");
  ASSERT_THAT(fuzz("k.toml", 5), Exits(1, "FAIL"));
  const std::string good = read(finding_file());
  for (const std::string& bad :
       {good.substr(0, 100), replaced(good, "\"format\": 1", "\"format\": 9"),
        replaced(good, "00000000", "0000"), replaced(good, "00000000", "0000000g"),
        std::string(100'000, '['), read("out/report.json")}) {
    write("bad.json", bad);
    EXPECT_THAT(run({"repro", "bad.json"}), Exits(2, "bad.json is not a readable finding"));
  }
}

TEST_F(OwnKernel, CtrlCKeepsWhatWasFound) {
  edit("k.cu", "i < n", "i <= n");
  ChildProcess child([&](const Channel&) {
    current_path(folder);
    execl(kerncheck_binary().c_str(), "kerncheck", "fuzz", "k.toml", "--time", "500", "--device",
          "cpu", nullptr);
  });
  for (int waits = 0; waits < 6000 && !exists(folder / "out/findings"); ++waits) usleep(10'000);
  child.signal(SIGINT);
  EXPECT_EQ(child.finish(), 1);
  EXPECT_EQ(findings().at(0).defect.kind, "out-of-bounds");
}

TEST_F(Cli, EverySavedCaseInTheCorpusStillOpensAndRuns) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source_path("corpus"))) {
    // Those of others' software still fail, and have tests of their own.
    if (entry.path().extension() != ".json" || entry.path().stem() == "finding") continue;
    EXPECT_THAT(run({"repro", entry.path()}), Exits(0, "1 case"));
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST_F(Cli, ListsAndDiagnoses) {
  EXPECT_THAT(run({"list"}), Exits(0, "layernorm(a, [b], [c], eps=, axis=)"));
  EXPECT_THAT(run({"list", "targets"}), Exits(0, "softmax.toml"));
  EXPECT_THAT(run({"doctor"}), Exits(0, "nvcc  yes"));
  EXPECT_THAT(run({}), Exits(2, "name a command"));
  EXPECT_THAT(run({"fuzz", "k.toml", "--runs", "-1"}), Exits(2, "--runs takes a whole number"));
  EXPECT_THAT(run({"fuzz", "k.toml", "--engine", "afl"}), Exits(2, "afl"));
}

}  // namespace
}  // namespace kerncheck
