// The hazards of `wgmma`. Its layouts are tested on what Triton, CUTLASS and Pallas compile.

#include <gmock/gmock.h>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

using testing::HasSubstr;

// Every f16 of `tile` becomes 1, and %d0 describes a matrix whose atoms all lie there.
const std::string kFillOnes =
    "mov.u32 %r7, tile; and.b32 %r6, %t, 127; mad.lo.u32 %r6, %r6, 2, %r7; setp.lt.u32 %p0, %t, "
    "128;"
    "@%p0 st.shared.b16 [%r6], 0x3c00; bfe.u32 %r7, %r7, 4, 14; cvt.u64.u32 %d0, %r7;"
    "or.b64 %d0, %d0, 0x80000; mov.b32 %r5, 0x40004000;";
const std::string kPublish = "fence.proxy.async; bar.sync 0;";
const std::string kProductFence = "wgmma.fence.sync.aligned;";
const std::string kProductCommit = "wgmma.commit_group.sync.aligned;";
const std::string kProductWait = "wgmma.wait_group.sync.aligned 0;";
const std::string kReady = kFillOnes + kPublish + kProductFence;
const std::string kDrain = kProductCommit + kProductWait;

std::string warpgroup_product(const std::string& left = "%d0", int accumulates = 0, int sign = 1) {
  return fmt::format(
      "\nwgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%r0, %r1, %r2, %r3}}, {}, %d0, {}, "
      "{}, "
      "1, 0{};\n",
      left, accumulates, sign, left == "%d0" ? ", 0" : "");
}

const std::string kProduct = warpgroup_product();
const std::string kFromRegisters = warpgroup_product("{%r5, %r5, %r5, %r5}");

std::string product_verdict(const std::string& body, int threads = 128) {
  return verdict_on_every_schedule(body, threads);
}

TEST(Wgmma, AccumulatesAndNegates) {
  const std::string body = kReady + kFromRegisters + warpgroup_product("%d0", 1, -1) + kDrain;
  EXPECT_THAT(words_of(run_ptx(body, 128)),
              testing::AllOf(testing::SizeIs(128), testing::Each(kF32.encode(32 - 16))));
  EXPECT_EQ(product_verdict(kReady + warpgroup_product("%d0", 1) + kDrain), "uninitialized-read");
}

TEST(Wgmma, OwnsItsAccumulatorUntilItsGroupIsAwaited) {
  const std::string use = "add.f32 %r0, %r0, %r1;";
  EXPECT_EQ(product_verdict(kReady + kProduct + kDrain + use), "clean");
  EXPECT_EQ(product_verdict(kReady + kProduct + kProductWait + use), "async-hazard");
  EXPECT_EQ(
      product_verdict(kReady + kProduct + kProductCommit + "wgmma.wait_group.sync.aligned 1;"),
      "async-hazard");
  const Outcome early = run_ptx(kReady + kProduct + kProductCommit + use + kProductWait, 128);
  ASSERT_TRUE(early.defect);
  EXPECT_THAT(early.defect->summary, HasSubstr("wgmma at test.ptx:6 is used at test.ptx:7"));
}

TEST(Wgmma, FollowsItsAccumulatorThroughCopies) {
  const std::string copy = kReady + kProduct + kProductCommit + "mov.b32 %r4, %r1;";
  const std::string use = "add.f32 %r6, %r4, %r4;";
  EXPECT_EQ(product_verdict(copy + kProductWait + use), "clean");
  EXPECT_EQ(product_verdict(copy + use + kProductWait), "async-hazard");
}

TEST(Wgmma, OwnsItsOperandsRegistersAgainstWrites) {
  const std::string start = kReady + kFromRegisters + kProductCommit;
  EXPECT_EQ(product_verdict(start + "add.u32 %r4, %r5, 1;" + kProductWait), "clean");
  EXPECT_EQ(product_verdict(start + "add.u32 %r5, %r5, 1;" + kProductWait), "async-hazard");
  EXPECT_EQ(product_verdict(start + "mov.b32 %r5, 0;" + kProductWait), "async-hazard");
  EXPECT_EQ(product_verdict(start + kProductWait + "mov.b32 %r5, 0;"), "clean");
}

TEST(Wgmma, NeedsAFenceAfterItsRegistersAreUsed) {
  EXPECT_EQ(product_verdict(kFillOnes + kPublish + kProduct + kDrain), "async-hazard");
  const std::string first = kReady + kProduct + kDrain, scale = "add.f32 %r0, %r0, %r0;";
  const std::string second = warpgroup_product("%d0", 1) + kDrain;
  EXPECT_EQ(product_verdict(first + second), "clean");
  EXPECT_EQ(product_verdict(first + scale + second), "async-hazard");
  EXPECT_EQ(product_verdict(first + scale + kProductFence + second), "clean");
  EXPECT_EQ(product_verdict(kReady + "ld.shared.b32 %r5, [tile];" + kFromRegisters + kDrain),
            "async-hazard");
}

TEST(Wgmma, NeedsAProxyFenceAndABarrierAfterStores) {
  const std::string rest = kProductFence + kProduct + kDrain;
  EXPECT_EQ(product_verdict(kFillOnes + "bar.sync 0; fence.proxy.async;" + rest), "clean");
  EXPECT_EQ(product_verdict(kFillOnes + "bar.sync 0;" + rest), "async-hazard");
  EXPECT_EQ(product_verdict(kFillOnes + "fence.proxy.async;" + rest), "async-hazard");
}

TEST(Wgmma, OwnsItsSlotUntilEveryWarpgroupHasWaited) {
  const std::string start = kReady + kProduct + kProductCommit;
  const std::string refill = "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.b32 [tile], 0;";
  EXPECT_EQ(product_verdict(start + kProductWait + refill), "clean");
  EXPECT_EQ(product_verdict(start + "bar.sync 0;" + refill + kProductWait), "async-hazard");
  EXPECT_EQ(product_verdict(start + kProductWait + refill, 256), "async-hazard");
  EXPECT_EQ(product_verdict(start + kProductWait + "bar.sync 0;" + refill, 256), "clean");
}

TEST(Wgmma, NeedsAWholeWarpgroupAndAMatrixInBounds) {
  EXPECT_EQ(product_verdict(kReady + kProduct + kDrain, 96), "barrier-divergence");
  EXPECT_EQ(product_verdict(kReady + "add.u64 %d0, %d0, 1;" + kProduct + kDrain), "out-of-bounds");
}

TEST(Setmaxnreg, WaitsForOtherWarpsToGiveUpRegisters) {
  const auto asking = [](int count) {
    return product_verdict(
        fmt::format("setp.lt.u32 %p0, %t, 128; @%p0 setmaxnreg.dec.sync.aligned.u32 40;"
                    "@!%p0 setmaxnreg.inc.sync.aligned.u32 {}; bar.sync 0; mov.u32 %r0, 0;",
                    count),
        384);
  };
  EXPECT_EQ(asking(232), "clean");
  EXPECT_EQ(asking(240), "hang");
}

TEST(Wgmma, RefusesSparseProductsAndBlackwellsByName) {
  for (const std::string name : {"wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16",
                                 "tcgen05.fence::before_thread_sync"}) {
    EXPECT_THAT([&] { run_ptx(name + ";"); }, testing::ThrowsMessage<Unsupported>(HasSubstr(name)));
  }
}

}  // namespace
}  // namespace kerncheck
