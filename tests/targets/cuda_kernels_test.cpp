// CUDA kernels as people write them, and the ones that no GPU would take.

#include "tests/support/own_kernel.hpp"

namespace kerncheck {
namespace {

class CudaKernels : public OwnKernel {
 protected:
  // Makes the kernel take `parameters`, from which `prologue` gets y, x and n.
  void take(const std::string& types, const std::string& parameters, const std::string& prologue,
            const std::string& args) const {
    edit("k.cu", "__global__ void twice(float* y, const float* x, int n) {",
         types + "\n__global__ void twice(" + parameters + ") {" + prologue);
    edit("k.toml", R"(["y", "x", "n"])", args);
  }
  void add_key(const std::string& line) const { write("k.toml", read("k.toml") + line + '\n'); }
};

TEST_F(CudaKernels, MayDefineShortMacrosAndShareTheirNameWithALauncher) {
  write("k.cu",
        "#define T float\n#define I 0\n#define size 4\n" + read("k.cu") +
            "void twice(float* y, const float* x, long n) { twice<<<1, N>>>(y, x, int(n)); }\n");
  add_key(R"(flags = ["-DN=64", "-x", "cu"])");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(0, "PASS"));
  write("k.cu", read("k.cu") + "__global__ void twice(double*, const double*, int) {}\n");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(2, "twice(double*, double const*, int)"));
  edit("k.toml", "\"twice\"", "\"twice(float*, const float*, int)\"");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(0, "PASS"));
}

TEST_F(CudaKernels, MayTakeEmptyAndDerivedStructs) {
  // The base ends in padding, which the derived struct's first field does not reuse.
  take(
      "struct Tag {}; struct Base { float* y; bool on; }; struct Params : Base { int n[2]; const "
      "float* x; };",
      "Params p, Tag", "float* y = p.y; const float* x = p.x; int n = p.on ? p.n[0] + p.n[1] : 0;",
      R"([["y", true, ["n - 1", 1], "x"], []])");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(0, "PASS"));
  edit("k.toml", R"(1], "x"])", "1]]");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(2, "one value for each field"));
}

TEST_F(CudaKernels, MayTakeAnFp8ScalarAndAWorkspaceOfZeroBits) {
  take("#include <cuda_fp8.h>",
       "float* y, const float* x, int n, __nv_fp8_e4m3 s, const unsigned* zeros",
       "if (zeros[threadIdx.x] != 0) return;", R"(["y", "x", "n", "s", "zeros"])");
  edit("k.cu", "2 * x", "float(s) * x");
  edit("k.toml", "2 * x", "s * x");
  edit("k.toml", "[cuda]",
       "s = { dtype = 'f8e4m3fn', shape = [] }\nzeros = { dtype = 'f32', shape = [64], scratch = "
       "true, init = 0 }\n[cuda]");
  EXPECT_THAT(fuzz("k.toml", 200), Exits(0, "PASS"));
}

TEST_F(CudaKernels, ShowTheCallersOfAHelperAndKeepThemOutOfTheSignature) {
  take(
      "__device__ float at(const float* x, int i) { return x[i]; }\n"
      "__device__ float next(const float* x, int i) { return at(x, i + 1); }",
      "float* y, const float* x, int n", "", R"(["y", "x", "n"])");
  edit("k.cu", "2 * x[i]", "2 * next(x, i)");
  EXPECT_THAT(fuzz("k.toml", 20), Exits(1, "from   k.cu:2, from k.cu:5"));
  EXPECT_EQ(findings().at(0).defect.signature(), "out-of-bounds:k.cu:1");
  EXPECT_EQ(findings().at(0).defect.site.callers.size(), 2);
}

TEST_F(CudaKernels, MayUseTilesWiderThanAWarp) {
  write("k.cu",
        "#include <cooperative_groups.h>\n#include <cooperative_groups/reduce.h>\nnamespace cg = "
        "cooperative_groups;\n" +
            read("k.cu"));
  edit("k.cu", "if (i < n) y[i] = 2 * x[i];",
       "auto tile = cg::tiled_partition<64>(cg::this_thread_block());\n"
       "int threads = cg::reduce(tile, 1, cg::plus<int>()); tile.sync(); threads += "
       "tile.shfl(int(threadIdx.x), 40) % 64 - 40;\n"
       "if (i < n) y[i] = threads / 32 * x[i];");
  edit("k.toml", "block = [64]", "block = [128]");
  EXPECT_THAT(fuzz("k.toml", 100), Exits(0, "PASS"));
  add_key(R"(flags = ["-G"])");
  EXPECT_THAT(fuzz("k.toml", 30), Exits(0, "PASS"));
}

TEST_F(CudaKernels, AreRefusedIfPtxasRefusesThem) {
  edit("k.cu", "if (i < n)", "asm volatile(\"elect.sync _|_, -1;\"); if (i < n)");
  EXPECT_THAT(fuzz("k.toml", 5), Exits(2, "does not assemble for sm_80"));
}

TEST_F(CudaKernels, AreHeldToTheSharedMemoryOfTheirArchitecture) {
  add_key("shared = 102400");
  EXPECT_THAT(fuzz("k.toml", 5), Exits(0, "PASS"));
  add_key("arch = 'sm_86'");
  EXPECT_THAT(fuzz("k.toml", 5), Exits(1, "do not fit the limit of 101376 on sm_86"));
}

TEST_F(CudaKernels, AreHeldToTheirRegisters) {
  edit("k.cu", "if (i < n) y[i] = 2 * x[i];",
       "float v[90];\n#pragma unroll\nfor (int j = 0; j < 90; ++j) v[j] = ((volatile float*)x)[i % "
       "n];\n__syncthreads();\n"
       "#pragma unroll\nfor (int j = 0; j < 90; ++j) if (i < n) ((volatile float*)y)[i] = 2 * "
       "v[j];");
  edit("k.toml", "block = [64]", "block = [1024]");
  EXPECT_THAT(fuzz("k.toml", 3), Exits(1, "invalid-launch: the block has 1024 threads"));
  add_key(R"(flags = ["-maxrregcount=64"])");
  EXPECT_THAT(fuzz("k.toml", 3), Exits(0, "PASS"));
}

// Each device, with the stand-in driver for a GPU.
class DeviceState : public CudaKernels, public testing::WithParamInterface<std::string> {
 protected:
  DeviceState() { setenv("LD_LIBRARY_PATH", fake_driver_folder().c_str(), 1); }
  ~DeviceState() override { unsetenv("LD_LIBRARY_PATH"); }

  // The first block to come doubles all of x, and any other multiplies by `otherwise`.
  void write_kernel(const std::string& otherwise, const std::string& last = "") const {
    write("k.cu",
          "__device__ unsigned ticket;\n__global__ void twice(float* y, const float* x, int n) {\n"
          "const int factor = atomicAdd(&ticket, 1) == 0 ? 2 : " +
              otherwise + ";\nfor (int i = 0; factor && i < n; ++i) y[i] = factor * x[i];" + last +
              "}\n");
    write("k.toml", replaced(replaced(plain_, "\"cdiv(n, 64)\"", "1"), "[64]", "[1]"));
  }
  void SetUp() override {
    CudaKernels::SetUp();
    plain_ = read("k.toml");
  }
  [[nodiscard]] CommandResult check() const { return fuzz("k.toml", 30, {"--device", GetParam()}); }

 private:
  std::string plain_;
};

TEST_P(DeviceState, IsWhatASecondLaunchStartsFrom) {
  write_kernel("0");
  EXPECT_THAT(check(), Exits(1, "unwritten-output: in a second launch"));
  write_kernel("3");
  EXPECT_THAT(check(), Exits(1, "wrong-value: in a second launch"));
  EXPECT_THAT(run({"repro", finding_file(), "--device", GetParam()}),
              Exits(1, "host_resets = [\"ticket\"]"));
  write_kernel("3", "ticket = 0;");
  EXPECT_THAT(check(), Exits(0, "PASS"));
}

TEST_P(DeviceState, MayBeResetByTheHost) {
  write_kernel("3");
  add_key("host_resets = ['ticket']");
  EXPECT_THAT(check(), Exits(0, "PASS"));
  edit("k.toml", "'ticket'", "'tiket'");
  EXPECT_THAT(check(), Exits(2, "'tiket', which is no __device__ variable"));
}

INSTANTIATE_TEST_SUITE_P(On, DeviceState, testing::Values("cpu", "gpu"),
                         [](const auto& row) { return row.param; });

}  // namespace
}  // namespace kerncheck
