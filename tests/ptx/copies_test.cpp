#include <gmock/gmock.h>

#include "core/util/error.hpp"
#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;

const std::string kData =
    ".global .align 16 .u32 data[8] = {10, 11, 12, 13, 14, 15, 16, 17};"
    ".shared .align 8 .b64 bar;";
const std::string kCopy = "cp.async.ca.shared.global [tile], [data], 16;";
const std::string kCommit = "cp.async.commit_group;";
const std::string kLoadCopied = "ld.shared.u32 %r0, [tile+4];";
const std::string kInit = "mbarrier.init.shared.b64 [bar], 1;";
const std::string kBulk =
    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [data], 32, [bar];";
const std::string kWait = "W: mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra W;";

std::string expect(int bytes) {
  return "mbarrier.arrive.expect_tx.shared.b64 %d0, [bar], " + std::to_string(bytes) + ";";
}

std::string copy_verdict(const std::string& body, int threads = 1) {
  return verdict_on_every_schedule(body, threads, 1, kData);
}

std::vector<uint32_t> result(const std::string& body) {
  return words_of(run_ptx(body, 1, 1, kData));
}

TEST(AsyncCopies, MoveTheirBytesAndFillTheRestWithZeros) {
  EXPECT_THAT(result(kCopy + "cp.async.wait_all;" + kLoadCopied), ElementsAre(11));
  EXPECT_THAT(result("st.shared.u32 [tile+4], 9; cp.async.cg.shared.global [tile], [data], 16, 4;"
                     "cp.async.wait_all;" +
                     kLoadCopied),
              ElementsAre(0));
  EXPECT_EQ(copy_verdict("cp.async.ca.shared.global [tile], [data+32], 16, 0; cp.async.wait_all;" +
                         kLoadCopied),
            "clean");
  EXPECT_EQ(copy_verdict("cp.async.ca.shared.global [tile], [data+32], 16; mov.u32 %r0, 0;"),
            "out-of-bounds");
  EXPECT_EQ(copy_verdict("cp.async.ca.shared.global [tile], [data+4], 16; mov.u32 %r0, 0;"),
            "misaligned");
}

TEST(AsyncCopies, AWaitCoversOnlyCommittedGroupsThatAreOldEnough) {
  EXPECT_EQ(copy_verdict(kCopy + kCommit + "cp.async.wait_group 0;" + kLoadCopied), "clean");
  EXPECT_EQ(copy_verdict(kCopy + kCommit + kCommit + "cp.async.wait_group 1;" + kLoadCopied),
            "clean");
  EXPECT_EQ(copy_verdict(kCopy + kCommit + "cp.async.wait_group 1;" + kLoadCopied), "async-hazard");
  EXPECT_EQ(copy_verdict(kCopy + "cp.async.wait_group 0;" + kCommit + kLoadCopied), "async-hazard");
  EXPECT_EQ(copy_verdict(kCopy + kCommit + "bar.sync 0;" + kLoadCopied), "async-hazard");
}

TEST(AsyncCopies, OtherThreadsNeedABarrierAfterTheWait) {
  const std::string first = "setp.eq.u32 %p0, %t, 0; @%p0 " + kCopy;
  EXPECT_EQ(copy_verdict(first + "cp.async.wait_all; bar.sync 0;" + kLoadCopied, 64), "clean");
  EXPECT_EQ(copy_verdict(first + "bar.sync 0; cp.async.wait_all;" + kLoadCopied, 64),
            "async-hazard");
}

TEST(AsyncCopies, CanArriveOnAnMbarrier) {
  EXPECT_EQ(copy_verdict(kInit + kCopy + "cp.async.mbarrier.arrive.noinc.shared.b64 [bar];" +
                         kWait + kLoadCopied),
            "clean");
  EXPECT_EQ(
      copy_verdict(kInit + kCopy + "mbarrier.arrive.shared.b64 %d0, [bar];" + kWait + kLoadCopied),
      "async-hazard");
}

TEST(Mbarriers, APhaseEndsWithItsLastArrivalAndItsLastByte) {
  EXPECT_THAT(result(kInit + expect(32) + kBulk + kWait + "ld.shared.u32 %r0, [tile+28];"),
              ElementsAre(17));
  EXPECT_EQ(copy_verdict(kInit + expect(32) + kBulk + kWait + kLoadCopied), "clean");
  EXPECT_EQ(copy_verdict(kInit + expect(32) + kBulk + kLoadCopied + kWait), "async-hazard");
  EXPECT_EQ(copy_verdict(kInit + expect(48) + kBulk + kWait + kLoadCopied), "hang");
  EXPECT_EQ(
      copy_verdict("mbarrier.init.shared.b64 [bar], 2;" + expect(32) + kBulk + kWait + kLoadCopied),
      "hang");
  EXPECT_EQ(copy_verdict(expect(32) + kBulk + kWait + kLoadCopied), "uninitialized-read");
  EXPECT_EQ(copy_verdict(kInit + expect(32) + expect(32) + kLoadCopied), "async-hazard");
}

TEST(Mbarriers, OrderWhatCameBeforeAnArrival) {
  const auto with = [](const std::string& producer) {
    return copy_verdict(
        "mov.u32 %r0, 0; setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u32 [tile+4], 1; @%p0 " + kInit +
            "bar.sync 0; @!%p0 bra C;" + producer + "bra E; C:" + kWait + kLoadCopied + "E:",
        64);
  };
  const std::string store = "st.shared.u32 [tile+4], 2;";
  const std::string arrive = "mbarrier.arrive.shared.b64 %d0, [bar];";
  EXPECT_EQ(with(store + arrive), "clean");
  EXPECT_EQ(with(arrive + store), "race");
}

TEST(BulkStores, NeedAProxyFenceAndOwnTheirSourceUntilItIsRead) {
  const auto with = [](const std::string& before, const std::string& after) {
    return copy_verdict("st.shared.v4.u32 [tile], {1, 2, 3, 4};" + before +
                        "cp.async.bulk.global.shared::cta.bulk_group [data], [tile], 16;"
                        "cp.async.bulk.commit_group;" +
                        after + "ld.global.u32 %r0, [data];");
  };
  const std::string fence = "fence.proxy.async;";
  const std::string read = "cp.async.bulk.wait_group.read 0;";
  const std::string done = "cp.async.bulk.wait_group 0;";
  const std::string reuse = "st.shared.u32 [tile], 9;";
  EXPECT_EQ(with(fence, read + reuse + done), "clean");
  EXPECT_EQ(with("", done), "async-hazard");
  EXPECT_EQ(with(fence, reuse + done), "async-hazard");
  EXPECT_EQ(with(fence, read), "async-hazard");
}

TEST(BulkCopies, MayReduceInPlaceOfStoring) {
  const std::string reduce =
      "st.shared.v4.u32 [tile], {1, 20, 3, 40}; fence.proxy.async;"
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.max.u32 [data], [tile], 16;"
      "cp.async.bulk.commit_group;";
  const std::string sum = "ld.global.v2.u32 {%r0, %r1}, [data]; add.u32 %r0, %r0, %r1;";
  EXPECT_THAT(result(reduce + "cp.async.bulk.wait_group 0;" + sum), ElementsAre(30));
  EXPECT_EQ(copy_verdict(reduce + sum), "async-hazard");
}

TEST(BulkCopies, WithAWrongCountOfBytesNameTheCountAndTheCopy) {
  const Outcome outcome =
      run_ptx(kInit + "\n" + expect(48) + "\n" + kBulk + "\n" + kWait + kLoadCopied, 1, 1, kData);
  ASSERT_TRUE(outcome.defect);
  EXPECT_THAT(outcome.defect->summary,
              testing::HasSubstr("expect 48 bytes at test.ptx:6, and gets 32 at test.ptx:7"));
  EXPECT_EQ(outcome.defect->site.line, 8);
  EXPECT_EQ(outcome.defect->other.line, 6);
}

TEST(TensorMaps, ThatAKernelStoresNeedAReleaseAndTheirOwnAcquire) {
  std::string build = "mov.u64 %d1, data;";
  for (const char* field :
       {"global_address.global.b1024.b64 [maps], %d1", "global_dim.global.b1024.b32 [maps], 0, 32",
        "box_dim.global.b1024.b32 [maps], 0, 32", "element_stride.global.b1024.b32 [maps], 0, 1"})
    build += std::string("tensormap.replace.tile.") + field + ";";
  const auto with = [&](const std::string& fences) {
    return verdict_on_every_schedule(
        fences + kInit + expect(32) +
            "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [box], "
            "[maps, {0}], [bar];" +
            kWait + "ld.shared.u32 %r0, [box];",
        1, 1, kData + ".global .align 128 .b8 maps[256]; .shared .align 128 .b8 box[32];");
  };
  const std::string release = "fence.proxy.tensormap::generic.release.gpu;";
  const std::string acquire = "fence.proxy.tensormap::generic.acquire.gpu ";
  EXPECT_EQ(with(build + release + acquire + "[maps], 128;"), "clean");
  EXPECT_EQ(with(build + release + acquire + "[maps+128], 128;"), "async-hazard");
  EXPECT_EQ(with(build + acquire + "[maps], 128;"), "async-hazard");
  EXPECT_EQ(with(""), "async-hazard");
}

TEST(BulkCopies, ByIm2colAreRefusedByName) {
  EXPECT_THAT(
      [] {
        result(
            "cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
            " [tile], [%y, {%t, %t, %t}], [bar], {%h0};");
      },
      testing::ThrowsMessage<Unsupported>(testing::HasSubstr("im2col copies")));
}

TEST(Mbarrier, MayNotBeUsedOnceItIsInvalid) {
  const std::string arrive = "mbarrier.arrive.shared.b64 %d0, [bar];";
  const std::string end = "mbarrier.inval.shared.b64 [bar];";
  EXPECT_EQ(copy_verdict("mov.u32 %r0, 0;" + kInit + arrive + end), "clean");
  EXPECT_EQ(copy_verdict("mov.u32 %r0, 0;" + kInit + end + arrive), "uninitialized-read");
}

}  // namespace
}  // namespace kerncheck
