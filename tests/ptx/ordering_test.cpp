// What barriers, fences and mbarriers order, by the spaces, scopes and semantics that they name.

#include <gmock/gmock.h>

#include "core/util/text.hpp"
#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

// Two mbarriers at the end of `tile`, which expect one arrival and 32. %p0 holds in warp 0, and %r1
// is the address of the lane's word of `tile`.
constexpr const char* kStart =
    "setp.eq.u32 %p1, %t, 0; @%p1 mbarrier.init.shared.b64 [tile+240], 1;"
    "@%p1 mbarrier.init.shared.b64 [tile+248], 32; fence.proxy.async; bar.sync 0; mov.u32 %r0, 0;"
    "setp.lt.u32 %p0, %t, 32; mov.u32 %r1, tile; mad.lo.u32 %r1, %laneid, 4, %r1;";
constexpr const char* kSource = ".global .align 16 .b32 source[32] = {1, 2, 3};";

std::string wait_for(int offset, const std::string& semantics = "") {
  return fmt::format(
      "{{ again: mbarrier.try_wait.parity{}.shared.b64 %p2, [tile+{}], 0; @!%p2 bra again; }}",
      semantics, offset);
}

TEST(Barriers, WaitForAWarpThoughAnotherHasArrivedAndExited) {
  const std::string body =
      "shr.u32 %r1, %t, 5; mov.u32 %r2, tile; mad.lo.u32 %r2, %r1, 4, %r2; setp.eq.u32 %p0, %r1, "
      "2; @%p0 bra consume;"
      "mul.lo.u32 %r3, %r1, 1000; slow: sub.s32 %r3, %r3, 1; setp.gt.s32 %p1, %r3, 0; @%p1 bra "
      "slow;"
      "st.shared.u32 [%r2], 7; mad.wide.u32 %y, %t, 4, %y; st.global.u32 [%y], 0; bar.arrive 1, "
      "96; exit;"
      "consume: bar.sync 1, 96; ld.shared.u32 %r0, [tile+4];";
  EXPECT_EQ(verdict_on_every_schedule(body, 96), "clean");
}

TEST(ProxyFences, OrderOnlyTheSpaceThatTheyName) {
  const auto verdict = [](const std::string& space) {
    return verdict_on_every_schedule(
        kStart + fmt::format("st.shared.u32 [%r1], %t; fence.proxy.async{}; bar.sync 0;", space) +
            "@%p1 cp.async.bulk.global.shared::cta.bulk_group [source], [tile], 128; "
            "cp.async.bulk.commit_group;"
            "cp.async.bulk.wait_group 0; bar.sync 0; ld.global.u32 %r0, [source];",
        32, 1, kSource);
  };
  EXPECT_EQ(verdict(""), "clean");
  EXPECT_EQ(verdict(".shared::cta"), "clean");
  EXPECT_EQ(verdict(".global"), "async-hazard");
}

// Warp 0 reads `tile` and frees it, and thread 32 then refills it.
std::string refill(const std::string& before_release, const std::string& before_copy = "") {
  return verdict_on_every_schedule(
      kStart +
          std::string("@!%p0 bra produce; st.shared.u32 [%r1], %t; fence.proxy.async; "
                      "ld.shared.u32 %r2, [%r1];") +
          before_release +
          "mbarrier.arrive.shared.b64 _, [tile+248]; mov.u32 %r0, %r2; bra end;"
          "produce: setp.ne.u32 %p3, %t, 32; @%p3 bra end;" +
          wait_for(248) + before_copy +
          "mbarrier.arrive.expect_tx.shared.b64 _, [tile+240], 128;"
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [source], "
          "128, [tile+240];" +
          wait_for(240) + "end:",
      64, 1, kSource);
}

TEST(ProxyFences, AreNeededBeforeARefillOnlyWhileALoadIsInFlight) {
  EXPECT_EQ(refill(""), "async-hazard");
  EXPECT_EQ(refill("bar.warp.sync -1;"), "async-hazard");
  EXPECT_EQ(refill("add.u32 %r2, %r2, 1;"), "clean");
  EXPECT_EQ(refill("fence.proxy.async.shared::cta;"), "clean");
  EXPECT_EQ(refill("", "fence.proxy.async.shared::cta;"), "clean");
  EXPECT_EQ(refill("", "fence.proxy.async.global;"), "async-hazard");
}

// Warp 0 stores and arrives, and warp 1 waits and loads.
std::string handover(const std::string& arrive, const std::string& wait) {
  return verdict_on_every_schedule(
      kStart + std::string("@!%p0 bra consume; st.shared.u32 [%r1], %t;") + arrive +
          ".shared.b64 _, [tile+248]; bra end; consume:" + wait + "ld.shared.u32 %r0, [%r1]; end:",
      64);
}

TEST(Mbarriers, PassOnStoresWhenRelaxedOnlyWithAFence) {
  const std::string relaxed_arrival = "mbarrier.arrive.relaxed.cta",
                    relaxed_wait = wait_for(248, ".relaxed.cta");
  EXPECT_EQ(handover("mbarrier.arrive", wait_for(248)), "clean");
  EXPECT_EQ(handover(relaxed_arrival, wait_for(248)), "race");
  EXPECT_EQ(handover("fence.release.cta;" + relaxed_arrival, wait_for(248)), "clean");
  EXPECT_EQ(handover("fence.acquire.cta;" + relaxed_arrival, wait_for(248)), "race");
  EXPECT_EQ(handover("mbarrier.arrive", relaxed_wait), "race");
  EXPECT_EQ(handover("mbarrier.arrive", relaxed_wait + "fence.acquire.cta;"), "clean");
  EXPECT_EQ(handover("mbarrier.arrive", relaxed_wait + "fence.release.cta;"), "race");
}

TEST(Mbarriers, MustNotCompleteOnAnArrivalThatSaysSo) {
  const auto verdict = [](int offset) {
    return verdict_on_every_schedule(
        kStart + fmt::format("mbarrier.arrive.noComplete.shared.b64 %d0, [tile+{}], 1;", offset),
        1);
  };
  EXPECT_EQ(verdict(248), "clean");
  EXPECT_EQ(verdict(240), "async-hazard");
}

TEST(Fences, WithClusterScopeReachNoOtherBlock) {
  const auto verdict = [](const std::string& scope) {
    return verdict_on_every_schedule(
        fmt::format("mov.u32 %r0, 0; setp.eq.u32 %p0, %t, 1; @%p0 bra consume; st.global.u32 "
                    "[source], 9; fence.acq_rel.{};"
                    "atom.global.exch.b32 %r1, [source+16], 1; bra end;"
                    "consume: ld.acquire.gpu.global.u32 %r1, [source+16]; setp.eq.u32 %p1, %r1, 0; "
                    "@%p1 bra consume;"
                    "ld.global.u32 %r0, [source]; end:",
                    scope),
        1, 2, kSource);
  };
  EXPECT_EQ(verdict("gpu"), "clean");
  EXPECT_EQ(verdict("cluster"), "race");
}

}  // namespace
}  // namespace kerncheck
