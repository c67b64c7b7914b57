// These run against a stand-in for the driver, so they test kerncheck's side of it alone.

#include "tests/support/own_kernel.hpp"

namespace kerncheck {
namespace {

class FakeGpu : public OwnKernel {
 protected:
  FakeGpu() { setenv("LD_LIBRARY_PATH", fake_driver_folder().c_str(), 1); }
  ~FakeGpu() override { unsetenv("LD_LIBRARY_PATH"); }

  CommandResult on_gpu(const std::string& target) { return fuzz(target, 60, {"--device", "gpu"}); }
  CommandResult fault(const std::string& name) {
    return on_gpu(source_path("kernels/faults/" + name + ".toml"));
  }
};

TEST_F(FakeGpu, IsTakenByAutoAndSaysWhatItCannotCheck) {
  const CommandResult result = fuzz("k.toml", 20, {"--device", "auto"});
  EXPECT_THAT(result, Exits(0, "device gpu: Fake GPU"));
  EXPECT_THAT(report("/targets/0/not_checked"), testing::HasSubstr("uninitialized-read"));
}

TEST_F(FakeGpu, PassesStridedAndInPlaceKernels) {
  EXPECT_THAT(on_gpu(source_path("kernels/transpose.toml")), Exits(0, "60 cases"));
  EXPECT_THAT(on_gpu(source_path("kernels/axpy.toml")), Exits(0, "60 cases"));
}

TEST_F(FakeGpu, GuardsShowWhatTheHardwareLetsThrough) {
  EXPECT_THAT(fault("one_past_end"),
              Exits(1, "out-of-bounds: a store at element 1 from the start of y"));
  EXPECT_THAT(fault("drops_tail"), Exits(1, "unwritten-output: y[2]"));
  EXPECT_THAT(fault("clobbers_input"), Exits(1, "write-to-input"));
}

TEST_F(FakeGpu, RestartsAfterEachFault) {
  EXPECT_THAT(fault("add_bias"), Exits(1, "n=4, y starts at element 1"));
  EXPECT_EQ(report("/targets/0/cases"), "60");
  EXPECT_EQ(findings().at(0).defect.kind, "misaligned");
}

TEST_F(FakeGpu, OutwaitsAHang) {
  edit("k.cu", "if (i < n)", "while (n == 1) __threadfence();\n if (i < n)");
  EXPECT_THAT(fuzz("k.toml", 5, {"--device", "gpu", "--fail-fast"}), Exits(1, "hang"));
}

TEST_F(FakeGpu, TellsTheKernelsFailuresFromTheDrivers) {
  const auto with = [&](const char* failure) {
    setenv("KERNCHECK_FAKE_FAILURE", failure, 1);
    const CommandResult result = fuzz("k.toml", 3, {"--device", "gpu"});
    unsetenv("KERNCHECK_FAKE_FAILURE");
    return result;
  };
  EXPECT_THAT(with("cuLaunchKernel 701"), Exits(1, "invalid-launch"));
  EXPECT_THAT(with("cuLaunchKernel 716"), Exits(1, "misaligned"));
  EXPECT_THAT(with("cuLaunchKernel 2"), Exits(3, "the launch gave"));
  EXPECT_THAT(with("cuModuleLoadData 222"), Exits(3, "needs one for CUDA 1"));
}

TEST_F(OwnKernel, AGpuThatIsNotThereIsInconclusive) {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  EXPECT_THAT(fuzz("k.toml", 5, {"--device", "gpu"}), Exits(3, "no GPU to run on"));
  EXPECT_THAT(fuzz("k.toml", 5, {"--device", "auto"}), Exits(0, "device cpu"));
}

}  // namespace
}  // namespace kerncheck
