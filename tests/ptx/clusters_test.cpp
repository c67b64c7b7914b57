#include <gmock/gmock.h>

#include "core/util/text.hpp"
#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;

const std::string kPairData =
    ".global .align 16 .u32 data[4] = {10, 11, 12, 13}; .global .u32 flag; .shared .align 8 .b64 "
    "bar;";
const std::string kMeet = "barrier.cluster.arrive; barrier.cluster.wait;";
const std::string kMeetRelaxed = "barrier.cluster.arrive.relaxed; barrier.cluster.wait;";
// %r6 and %r7 are the other block's `tile` and `bar`, and %p0 holds in the first block.
const std::string kFindPeer =
    "xor.b32 %r5, %cluster_ctarank, 1; mapa.shared::cluster.u32 %r6, tile, %r5;"
    "mapa.shared::cluster.u32 %r7, bar, %r5; setp.eq.u32 %p0, %r5, 1; mov.u32 %r0, 0;";
const std::string kSetUp = kFindPeer + "mbarrier.init.shared.b64 [bar], 1;";
const std::string kAwait =
    "W: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p1, [bar], 0; @!%p1 bra W;";
const std::string kStoreOwn = "st.shared.u32 [tile], %t;";
const std::string kLoadOwn = "ld.shared.u32 %r0, [tile];";
const std::string kLoadPeers = "ld.shared::cluster.u32 %r0, [%r6];";

std::string pair_verdict(const std::string& body, int blocks = 4) {
  return verdict_on_every_schedule(body, 1, blocks, kPairData, 2);
}

std::vector<uint32_t> pair_result(const std::string& body) {
  return words_of(run_ptx(body, 1, 4, kPairData, 0, ptx::TensorCores::h100, 2));
}

TEST(Clusters, NumberTheirBlocks) {
  EXPECT_THAT(pair_result("mad.lo.u32 %r0, %clusterid.x, 10, %cluster_ctaid.x;"),
              ElementsAre(0, 1, 10, 11));
  EXPECT_THAT(pair_result("mad.lo.u32 %r0, %nclusterid.x, 10, %cluster_nctarank;"),
              ElementsAre(22, 22, 22, 22));
  EXPECT_THAT(pair_result(kFindPeer + "getctarank.shared::cluster.u32 %r0, %r6;"),
              ElementsAre(1, 0, 1, 0));
}

TEST(Clusters, ShareMemoryAcrossTheirBarrier) {
  const std::string start = kFindPeer + kStoreOwn;
  EXPECT_THAT(pair_result(start + kMeet + kLoadPeers + kMeet), ElementsAre(1, 0, 3, 2));
  EXPECT_EQ(pair_verdict(start + kMeet + kLoadPeers + kMeetRelaxed), "clean");
  EXPECT_EQ(pair_verdict(start + kMeetRelaxed + kLoadPeers + kMeet), "race");
  EXPECT_EQ(pair_verdict(start + "fence.acq_rel.cta;" + kMeetRelaxed + kLoadPeers + kMeet), "race");
  EXPECT_EQ(pair_verdict(start + "fence.acq_rel.cluster;" + kMeetRelaxed + kLoadPeers + kMeet),
            "clean");
  EXPECT_EQ(pair_verdict(start + kMeet + kLoadPeers + "st.shared.u32 [tile], 9;" + kMeet), "race");
  EXPECT_EQ(pair_verdict(start + kMeet + "ld.shared::cluster.u32 %r0, [%r6+256];" + kMeet),
            "out-of-bounds");
}

TEST(Clusters, ABlocksOwnBarrierDoesNotHoldItsPeerBack) {
  EXPECT_EQ(pair_verdict(kFindPeer + kStoreOwn + kMeet + kLoadOwn +
                         "bar.sync 0; st.shared::cluster.u32 [%r6], 9;" + kMeet),
            "race");
}

TEST(Clusters, APeerMustHaveStartedAndNotExited) {
  EXPECT_EQ(pair_verdict(kFindPeer + "st.shared::cluster.u32 [%r6], 9;" + kMeet), "race");
  const Outcome outcome = run_ptx(kFindPeer + kStoreOwn + kMeet + kLoadPeers, 1, 2, kPairData, 0,
                                  ptx::TensorCores::h100, 2);
  ASSERT_TRUE(outcome.defect);
  EXPECT_THAT(outcome.defect->summary,
              testing::HasSubstr(
                  "may exit at test.ptx:6 while another still uses its shared tile at test.ptx:5"));
}

TEST(Clusters, ABarrierThatOneBlockSkipsWaitsOnlyForItsExit) {
  EXPECT_EQ(pair_verdict(kFindPeer + "@%p0 bra E;" + kMeet + "E:"), "clean");
  EXPECT_EQ(pair_verdict(kFindPeer + "barrier.cluster.wait;"), "barrier-divergence");
  EXPECT_EQ(pair_verdict(kFindPeer + "barrier.cluster.arrive;" + kMeet), "async-hazard");
}

TEST(Clusters, AnArrivalPassesStoresToAPeerOnlyWithClusterScope) {
  const auto with = [](const std::string& fence, const std::string& scope) {
    return pair_verdict(kSetUp + fence + kMeetRelaxed + "st.shared::cluster.u32 [%r6], %t;" +
                        "mbarrier.arrive" + scope + ".shared::cluster.b64 _, [%r7];" + kAwait +
                        kLoadOwn);
  };
  EXPECT_EQ(with("fence.mbarrier_init.release.cluster;", ".release.cluster"), "clean");
  EXPECT_EQ(with("fence.mbarrier_init.release.cluster;", ""), "race");
  EXPECT_EQ(with("", ".release.cluster"), "race");
}

TEST(Clusters, CopiesReachPeersAndSignalThem) {
  const auto expecting = [](int bytes) {
    return kSetUp + fmt::format("mbarrier.arrive.expect_tx.shared.b64 _, [bar], {};", bytes) +
           kMeet;
  };
  const std::string multicast =
      "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[tile], [data], 16, [bar], ";
  EXPECT_THAT(pair_result(expecting(16) + multicast + "3;" + kAwait + kLoadOwn),
              ElementsAre(10, 10, 10, 10));
  EXPECT_EQ(pair_verdict(expecting(16) + multicast + "3;" + kAwait + kLoadOwn), "clean");
  EXPECT_EQ(pair_verdict(expecting(16) + multicast + "3;"), "race");
  EXPECT_EQ(pair_verdict(expecting(16) + multicast + "1;" + kAwait), "hang");
  EXPECT_EQ(pair_verdict(expecting(16) + multicast + "7;" + kAwait), "async-hazard");
  const std::string store =
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r6], %t, [%r7];";
  EXPECT_THAT(pair_result(expecting(4) + store + kAwait + kLoadOwn), ElementsAre(1, 0, 3, 2));
  EXPECT_EQ(pair_verdict(expecting(4) + store + kLoadOwn + kAwait), "async-hazard");
  EXPECT_THAT(pair_result(expecting(16) +
                          "st.shared.v4.u32 [tile+16], {%t, %t, %t, %t}; fence.proxy.async;"
                          "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes "
                          "[%r6], [tile+16], 16, [%r7];" +
                          kAwait + kLoadOwn + kMeet),
              ElementsAre(1, 0, 3, 2));
}

TEST(Clusters, EvenALoneBlockMustOutliveItsBulkLoads) {
  const std::string load =
      "mbarrier.init.shared.b64 [bar], 1; mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16;"
      "fence.proxy.async; mov.u32 %r0, 0;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [data], 16, "
      "[bar];";
  EXPECT_EQ(verdict_on_every_schedule(load + kAwait, 1, 2, kPairData), "clean");
  EXPECT_EQ(verdict_on_every_schedule(load, 1, 2, kPairData), "async-hazard");
}

TEST(Clusters, TheirScopeReachesNoOtherCluster) {
  const auto passing_to = [](int reader) {
    return pair_verdict(fmt::format(
        "mov.u32 %r0, 0; setp.eq.u32 %p0, %t, 0; @%p0 st.global.u32 [data], 5;"
        "@%p0 st.release.cluster.global.u32 [flag], 1; setp.ne.u32 %p0, %t, {}; @%p0 bra E;"
        "W: ld.acquire.cluster.global.u32 %r1, [flag]; setp.eq.u32 %p1, %r1, 0; @%p1 bra W;"
        "ld.global.u32 %r0, [data]; E:",
        reader));
  };
  EXPECT_EQ(passing_to(1), "clean");
  EXPECT_EQ(passing_to(2), "race");
}

}  // namespace
}  // namespace kerncheck
