#include "tests/support/own_kernel.hpp"

namespace kerncheck {
namespace {

TEST_F(OwnKernel, AMistakeInTheTargetFileExitsTwoAndNamesItsCause) {
  const std::string good = read("k.toml");
  const std::vector<std::array<std::string, 3>> mistakes{
      {"spec =", "sepc =", "k.toml:1: unknown key 'sepc'"},
      {"dtype", "dtyp", "k.toml:5: unknown key 'dtyp' in tensors.x"},
      {"f32", "f33", "k.toml:5: tensors.x.dtype: unknown dtype 'f33'"},
      {"f32", "f16", "x is declared f16, but the kernel takes f32*"},
      {"y = 2", "y += 2", "k.toml:1: write an update in full"},
      {"2 * x", "twice(x)", "k.toml:1: unknown op 'twice'"},
      {"\"y = 2 * x\"", "\"\"\"\nt = x\ny = 2 * u\n\"\"\"", "k.toml:3: unknown name 'u'"},
      {"[dims]", "contract = 'strict'\n[dims]", "k.toml:2: unknown contract 'strict'"},
      {"[1, 300]", "[300, 1]", "k.toml:3: dimension n: the range [300, 1] holds no value"},
      {"[1, 300]", "[1, 300", "not valid UTF-8 TOML"},
      {"[\"n\"]", "[\"m\"]", "k.toml:5: shape of x: unknown dimension 'm'"},
      {"[\"n\"]", "[3]", "the spec gives y the shape [3]"},
      {"[\"n\"] }", "[\"n\"], align = 12 }", "k.toml:5: tensors.x.align: expected a power of two"},
      {"k.cu", "kk.cu", "k.toml:8: cuda.source: there is no file"},
      {"\"twice\"", "\"thrice\"", "k.toml:9: k.cu has no kernel 'thrice'; it has twice"},
      {"cdiv(n,", "cdiv(nn,", "k.toml:10: grid: unknown dimension 'nn'"},
      {"block = [64]\n", "", "the key 'block' is missing"},
      {", \"n\"]", "]",
       "k.toml:12: args has 2 argument(s), but the kernel twice takes 3: (f32*, f32*, i32)"},
      {"\"x\", \"n\"", "\"n\", \"x\"", "argument 2 (n): the kernel takes f32* there"},
      {"\"y\", \"x\"", "\"x\", \"x\"", "the tensor y is not in args"},
      {"\"n\"]\n", "[\"n\"]]\n", "a list in args must stand where the kernel takes a struct"},
      {"[dims]", "#" + std::string(2 << 20, ' ') + "\n[dims]", "larger than the limit of 1 MiB"},
  };
  for (const auto& [from, to, message] : mistakes) {
    write("k.toml", replaced(good, from, to));
    EXPECT_THAT(fuzz("k.toml", 10), Exits(2, message));
  }
  EXPECT_THAT(fuzz("absent.toml", 10), Exits(2, "cannot read absent.toml"));
}

TEST_F(OwnKernel, ACompileErrorExitsTwoWithTheCompilersWords) {
  edit("k.cu", "2 * x[i]", "2 * z[i]");
  EXPECT_THAT(fuzz("k.toml", 10), Exits(2, "k.cu(3): error: identifier \"z\" is undefined"));
}

TEST_F(OwnKernel, FilesAsPeopleSaveThemWork) {
  std::string text = "\xEF\xBB\xBF";
  for (const char c : replaced(read("k.toml"), "f32", "torch.float32"))
    text += c == '\n' ? "\r\n" : std::string(1, c);
  write("café noir/it's.toml", text);
  write("café noir/k.cu", replaced(read("k.cu"), "i < n", "i <= n"));
  EXPECT_THAT(fuzz("café noir/it's.toml", 10, {"--out", "my out"}), Exits(1, "café noir/k.cu:3"));
  EXPECT_THAT(fuzz("café noir/it's.toml", 10, {"--out", "my out"}),
              Exits(1, "repro 'my out/findings/"));
}

TEST_F(OwnKernel, ASecondRunDoesNotCompile) {
  setenv("XDG_CACHE_HOME", (folder / "cache").c_str(), 1);
  ASSERT_THAT(fuzz("k.toml", 20), Exits(0, "PASS"));
  const auto entry = std::filesystem::directory_iterator(folder / "cache/kerncheck")->path();
  const auto written = last_write_time(entry);
  ASSERT_THAT(fuzz("k.toml", 20), Exits(0, "PASS"));
  EXPECT_TRUE(last_write_time(entry) == written);
}

TEST_F(OwnKernel, TheCacheSeesAChangeInAnIncludedFile) {
  write("k.cu", "#include \"factor.h\"\n" + replaced(read("k.cu"), "2 *", "FACTOR *"));
  write("factor.h", "#define FACTOR 2\n");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(0, "PASS"));
  write("factor.h", "#define FACTOR 3\n");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(1, "wrong-value"));
}

TEST_F(OwnKernel, AValueThatDoesNotFitItsParameterIsNotGenerated) {
  edit("k.cu", "int n", "signed char n");
  EXPECT_THAT(fuzz("k.toml", 500), Exits(0, "n was tried up to 127, not 300"));
}

TEST_F(OwnKernel, PtxServesAsASource) {
  ASSERT_THAT(run_command({"nvcc", "-ptx", "-arch=sm_80", "k.cu"}, folder), Exits(0, ""));
  edit("k.toml", "k.cu", "k.ptx");
  EXPECT_THAT(fuzz("k.toml", 50), Exits(0, "PASS"));
  edit("k.ptx", "setp.ge", "setp.gt");
  EXPECT_THAT(fuzz("k.toml", 50), Exits(1, "k.ptx:"));
}

TEST_F(OwnKernel, ALaunchThatNoGpuWouldStartIsAFinding) {
  edit("k.toml", "[64]", "['64 + 4 * n']");
  EXPECT_THAT(fuzz("k.toml", 200), Exits(1, "n=241"));
  EXPECT_EQ(findings().at(0).defect.kind, "invalid-launch");
}

}  // namespace
}  // namespace kerncheck
