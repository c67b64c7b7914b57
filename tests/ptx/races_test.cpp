#include <gmock/gmock.h>

#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

using testing::HasSubstr;

// %r1 is the thread's own word of `tile`, and %r2 that of the thread whose number differs by `by`.
std::string places(int by) {
  return "mov.u32 %r7, tile; mad.lo.u32 %r1, %tid.x, 4, %r7; xor.b32 %r2, %tid.x, " +
         std::to_string(by) + "; mad.lo.u32 %r2, %r2, 4, %r7;";
}

const std::string kStore = "st.shared.u32 [%r1], %t;";
const std::string kLoad = "ld.shared.u32 %r0, [%r2];";
const std::string kZero = "st.shared.u32 [%r1], 99; bar.sync 0;";

TEST(Races, WarpsNeedABlockBarrier) {
  const auto with = [](const std::string& first, const char* between, const std::string& second) {
    return verdict_on_every_schedule(places(32) + kZero + first + between + second, 64);
  };
  EXPECT_EQ(with(kStore, "bar.sync 0;", kLoad), "clean");
  for (const char* weaker : {"", "bar.warp.sync -1;", "membar.gl;"}) {
    EXPECT_EQ(with(kStore, weaker, kLoad), "race") << weaker;
    EXPECT_EQ(with(kLoad, weaker, kStore), "race") << weaker;
  }
}

TEST(Races, LanesNeedAWarpBarrierThatHoldsBoth) {
  const auto with = [](const std::string& between) {
    return verdict_on_every_schedule(places(16) + kZero + kStore + between + kLoad, 32);
  };
  EXPECT_EQ(with("bar.warp.sync -1;"), "clean");
  EXPECT_EQ(with(""), "race");
  EXPECT_EQ(with("shfl.sync.idx.b32 %r3, %t, 0, 31, -1;"), "race");
  EXPECT_EQ(with("setp.lt.u32 %p0, %t, 16; selp.b32 %r3, 0xffff, 0xffff0000, %p0;"
                 "bar.warp.sync %r3;"),
            "race");
}

TEST(Races, AFindingNamesBothAccesses) {
  const Outcome outcome = run_ptx(places(1) + kZero + "\n" + kStore + "\n\n" + kLoad, 2);
  ASSERT_TRUE(outcome.defect);
  EXPECT_EQ(outcome.defect->other.line, outcome.defect->site.line + 2);
  EXPECT_NE(outcome.defect->other.thread, outcome.defect->site.thread);
  EXPECT_THAT(outcome.defect->hint, HasSubstr("__syncwarp"));
}

TEST(Races, ThoseThatCannotChangeAResultAreNoFindings) {
  const auto after = [](const std::string& value) {
    return verdict_on_every_schedule(
        "st.shared.u32 [tile], " + value + "; bar.sync 0; ld.shared.u32 %r0, [tile];", 64);
  };
  EXPECT_EQ(after("7"), "clean");
  EXPECT_EQ(after("%t"), "race");
  EXPECT_EQ(verdict_on_every_schedule(places(32) + kZero + kStore + kLoad + "mov.u32 %r0, 0;", 64),
            "clean");
}

TEST(Races, AnyLanesRoundingOfATotalMayBeStored) {
  const std::string sum =
      "cvt.rn.f32.u32 %r1, %laneid; mul.rn.f32 %r2, %r1, 0.3; shfl.sync.bfly.b32 %r3, %r2, 7, 31, "
      "-1;"
      "fma.rn.f32 %r2, %r1, 0.3, %r3;";
  const std::string share = "st.shared.u32 [tile], %r2; bar.sync 0; ld.shared.u32 %r0, [tile];";
  EXPECT_EQ(verdict_on_every_schedule(sum + share, 64), "clean");
  std::set<uint32_t> kept;
  for (uint64_t seed = 0; seed < 8; ++seed)
    kept.insert(words_of(run_ptx(sum + share, 32, 1, "", seed)).at(0));
  EXPECT_EQ(kept.size(), 2);
  // Here each warp has a total of its own.
  EXPECT_EQ(verdict_on_every_schedule(
                "shr.u32 %r1, %t, 5; shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1;" + share, 64),
            "race");
}

TEST(Races, NeighbouringBytesAreApart) {
  EXPECT_EQ(
      verdict_on_every_schedule("mov.u32 %r1, tile; add.u32 %r1, %r1, %t; st.shared.u8 [%r1], %t;"
                                "ld.shared.u8 %r0, [%r1];",
                                64),
      "clean");
}

TEST(Races, AtomicsDoNotRaceWithEachOtherButDoWithPlainAccesses) {
  const auto with = [](const std::string& body) {
    return verdict_on_every_schedule(body, 1, 3, ".global .u32 count;");
  };
  EXPECT_EQ(with("atom.global.add.u32 %r0, [count], 1;"), "clean");
  EXPECT_EQ(with("red.global.add.u32 [count], 1; ld.global.u32 %r0, [count];"), "race");
  EXPECT_EQ(with("ld.global.u32 %r0, [count]; add.u32 %r0, %r0, 1; st.global.u32 [count], %r0;"),
            "race");
  EXPECT_EQ(with("atom.cta.global.add.u32 %r0, [count], 1;"), "race");
}

TEST(Races, AFlagPassesDataOnlyAfterAFenceOfItsScope) {
  const auto with = [](const std::string& publish) {
    return verdict_on_every_schedule(
        "mov.u32 %r0, 0; setp.eq.u32 %p0, %t, 0; @!%p0 bra W; st.global.u32 [data], 5;" + publish +
            "bra E; W: ld.acquire.gpu.global.u32 %r1, [flag]; setp.eq.u32 %p1, %r1, 0; @%p1 bra W;"
            "ld.global.u32 %r0, [data]; E:",
        1, 2, ".global .u32 data, flag;");
  };
  EXPECT_EQ(with("membar.gl; st.volatile.global.u32 [flag], 1;"), "clean");
  EXPECT_EQ(with("st.release.gpu.global.u32 [flag], 1;"), "clean");
  EXPECT_EQ(with("membar.gl; st.global.cg.u32 [flag], 1;"), "clean");
  EXPECT_EQ(with("st.global.cg.u32 [flag], 1;"), "race");
  EXPECT_EQ(with("fence.acq_rel.gpu; red.global.add.u32 [flag], 1;"), "clean");
  EXPECT_EQ(with("st.volatile.global.u32 [flag], 1;"), "race");
  EXPECT_EQ(with("membar.cta; st.volatile.global.u32 [flag], 1;"), "race");
  EXPECT_EQ(with("st.volatile.global.u32 [flag], 1; membar.gl;"), "race");
}

TEST(Races, ALockProtectsWhatIsFencedBeforeItIsGivenUp) {
  const auto with = [](const std::string& unlock) {
    return verdict_on_every_schedule(
        "L: atom.global.cas.b32 %r1, [lock], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra L;"
        "ld.global.u32 %r0, [count]; add.u32 %r0, %r0, 1; st.global.u32 [count], %r0;" +
            unlock,
        2, 2, ".global .u32 lock, count;");
  };
  EXPECT_EQ(with("membar.gl; atom.global.exch.b32 %r1, [lock], 0;"), "clean");
  EXPECT_EQ(with("membar.gl; st.global.u32 [lock], 0;"), "clean");
  EXPECT_EQ(with("st.global.u32 [lock], 0;"), "race");
}

TEST(Races, AnArrivalOrdersOnlyWhatCameBeforeIt) {
  const auto with = [](const std::string& producer) {
    return verdict_on_every_schedule(places(32) + kZero +
                                         "mov.u32 %r0, 0; setp.lt.u32 %p0, %t, 32; @!%p0 bra W;" +
                                         producer + "bra E; W: bar.sync 1, 64;" + kLoad + "E:",
                                     64);
  };
  EXPECT_EQ(with(kStore + "bar.arrive 1, 64;"), "clean");
  EXPECT_EQ(with("bar.arrive 1, 64;" + kStore), "race");
}

TEST(Schedules, DifferBetweenSeedsAndRepeatWithinOne) {
  const auto tickets = [](uint64_t seed) {
    return words_of(
        run_ptx("atom.global.add.u32 %r0, [count], 1;", 96, 2, ".global .u32 count;", seed));
  };
  std::set<std::vector<uint32_t>> orders;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    EXPECT_EQ(tickets(seed), tickets(seed));
    orders.insert(tickets(seed));
  }
  EXPECT_GT(orders.size(), 3);
}

}  // namespace
}  // namespace kerncheck
