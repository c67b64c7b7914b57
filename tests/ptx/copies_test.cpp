#include <gmock/gmock.h>

#include "core/error.hpp"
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

TEST(BulkCopies, ThroughTensorMapsAreRefusedByName) {
  EXPECT_THAT(
      [] {
        result(
            "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
            " [tile], [%y, {%t}], [bar];");
      },
      testing::ThrowsMessage<Unsupported>(testing::HasSubstr("cp.async.bulk.tensor")));
}

TEST(Mbarrier, MayNotBeUsedOnceItIsInvalid) {
  const std::string arrive = "mbarrier.arrive.shared.b64 %d0, [bar];";
  const std::string end = "mbarrier.inval.shared.b64 [bar];";
  EXPECT_EQ(copy_verdict("mov.u32 %r0, 0;" + kInit + arrive + end), "clean");
  EXPECT_EQ(copy_verdict("mov.u32 %r0, 0;" + kInit + end + arrive), "uninitialized-read");
}

}  // namespace
}  // namespace kerncheck
