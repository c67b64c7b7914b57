#include <gmock/gmock.h>

#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;

std::string verdict(const std::string& body, int threads = 1) {
  const Outcome outcome = run_ptx(body, threads);
  return outcome.defect ? outcome.defect->kind : "clean";
}

TEST(Divergence, LanesLoopTheirOwnNumberOfTimesAndMeetAgain) {
  EXPECT_THAT(words_of(run_ptx("mov.u32 %r1, 0; L: add.u32 %r1, %r1, 1; setp.le.u32 %p0, %r1, %t;"
                               "@%p0 bra L; activemask.b32 %r0; mad.lo.u32 %r0, %r1, 100, %r0;",
                               3)),
              ElementsAre(107, 207, 307));
}

TEST(Divergence, AShuffleMeetsItsPartnerInTheOtherBranch) {
  EXPECT_THAT(
      words_of(run_ptx("setp.eq.u32 %p0, %t, 0; @%p0 bra A; shfl.sync.idx.b32 %r0, 11, 0, 31, 3;"
                       "bra B; A: shfl.sync.idx.b32 %r0, 22, 1, 31, 3; B:",
                       2)),
      ElementsAre(11, 22));
}

TEST(Divergence, ASpinningLaneLetsTheLocksHolderRun) {
  EXPECT_THAT(words_of(run_ptx(
                  "L: atom.global.cas.b32 %r1, [lock], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra L;"
                  "atom.global.add.u32 %r0, [count], 1; st.global.u32 [lock], 0;",
                  3, 1, ".global .u32 lock, count;")),
              testing::UnorderedElementsAre(0, 1, 2));
}

TEST(Divergence, BlocksThatWaitForEachOtherAllGetToRun) {
  EXPECT_THAT(
      words_of(run_ptx("red.global.add.u32 [count], 1; L: ld.volatile.global.u32 %r0, [count];"
                       "setp.lt.u32 %p0, %r0, 3; @%p0 bra L;",
                       1, 3, ".global .u32 count;")),
      ElementsAre(3, 3, 3));
}

TEST(Calls, ReturnEarlyAndKeepLabelsToTheirScope) {
  const std::string function =
      ".func (.param .b32 out) f(.param .b32 in) { .reg .b32 a; .reg .pred p; ld.param.b32 a, [in];"
      "st.param.b32 [out], 50; setp.eq.u32 p, a, 1; @p ret; { bra L; L: } { bra L; trap; L: }"
      "st.param.b32 [out], a; ret; }";
  EXPECT_THAT(
      words_of(run_ptx("{ .param .b32 a; .param .b32 b; st.param.b32 [a], %t; call (b), f, (a);"
                       "ld.param.b32 %r0, [b]; }",
                       3, 1, function)),
      ElementsAre(0, 50, 2));
  EXPECT_THAT(
      words_of(run_ptx(
          "T: .branchtargets A, B; mov.u32 %r0, 1; brx.idx %t, T; B: mov.u32 %r0, 2; A:", 2)),
      ElementsAre(1, 2));
}

TEST(Checkers, BoundsAreExact) {
  const std::string set = "mov.u32 %r0, 0;";
  EXPECT_EQ(verdict(set + "st.shared.u8 [tile+255], 0;"), "clean");
  EXPECT_EQ(verdict(set + "st.shared.u8 [tile+256], 0;"), "out-of-bounds");
  EXPECT_EQ(verdict(set + "ld.global.u8 %h0, [%y+-1];"), "out-of-bounds");
  EXPECT_EQ(verdict(set + "ld.global.u32 %r1, [0];"), "out-of-bounds");
  EXPECT_EQ(verdict(set + "ld.shared.v2.u32 {%r1, %r2}, [tile+4];"), "misaligned");
}

TEST(Checkers, ABranchOnJunkSpoilsItsArithmeticWhereverThatLies) {
  const auto rotated = [](const std::string& aside) {
    return verdict(
        "ld.shared.u32 %r1, [tile]; mov.u32 %r3, 7; bra TOP;"
        "JOIN: add.u32 %r0, %r3, 1; st.shared.u32 [tile+4], %r0; bra END;"
        "TOP: setp.eq.u32 %p0, %r1, 0; @%p0 bra JOIN;" +
        aside + "bra JOIN; END:");
  };
  EXPECT_EQ(rotated("mov.u32 %r2, 1;"), "clean");
  EXPECT_EQ(rotated("mov.u32 %r3, 1;"), "uninitialized-read");
  EXPECT_EQ(rotated("st.shared.u32 [tile+8], 1;"), "uninitialized-read");
}

TEST(Checkers, AnUndefinedValueMattersOnlyWhereItIsUsed) {
  const std::string junk = "ld.shared.u32 %r1, [tile];";
  for (const char* harmless :
       {"add.u32 %r2, %r1, 1; mov.u32 %r0, 0;", "selp.b32 %r0, 1, %r1, 1;", "and.b32 %r0, %r1, 0;",
        "bfi.b32 %r2, 5, %r1, 0, 8; and.b32 %r0, %r2, 255;",
        "shl.b32 %r2, %r1, 16; add.f16x2 %r2, %r2, 0; cvt.u32.u16 %r0, %r2;",
        "setp.eq.u32 %p0, %r1, 0; and.pred %p0, %p0, 0; @%p0 trap; mov.u32 %r0, 0;",
        "mov.u32 %r0, 0; setp.eq.u32 %p0, %r1, 0; @%p0 bra L; mov.u32 %r2, 1; L:",
        "st.global.u32 [%y], %r1; mov.u32 %r0, 0;"}) {
    EXPECT_EQ(verdict(junk + harmless), "clean") << harmless;
  }
  for (const char* used :
       {"mul.f32 %r0, %r1, 0.0;", "", "st.shared.u32 [tile+4], %r1; ld.shared.u32 %r0, [tile+4];",
        "setp.eq.u32 %p0, %r1, 0; @%p0 bra L; st.shared.u32 [tile], 0; L: mov.u32 %r0, 0;",
        "mov.u32 %r0, 0; setp.eq.u32 %p0, %r1, 0; @%p0 bra L; mov.u32 %r0, 1; L:",
        "mov.u32 %r0, 0; setp.eq.u32 %p0, %r1, 0; @%p0 bra A; bra B; A: mov.u32 %r0, 1; B:",
        "mov.u32 %r0, 0; L: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, %r1; @%p0 bra L;",
        "setp.eq.u32 %p0, %r1, 0; mov.u32 %r0, 0; @%p0 mov.u32 %r0, 1;",
        "ld.shared.u32 %r2, [%r1]; mov.u32 %r0, 0;", "shfl.sync.idx.b32 %r0, 1, 5, 31, -1;",
        "atom.global.add.u32 %r0, [%y], 1;"}) {
    EXPECT_EQ(verdict(junk + used), "uninitialized-read") << used;
  }
  EXPECT_EQ(verdict("exit;"), "unwritten-output");
}

TEST(Checkers, BarriersNeedEveryThreadThatGoesOn) {
  const std::string split = "mov.u32 %r0, 0; setp.lt.u32 %p0, %t, 40;";
  const std::string leave =
      "mad.wide.u32 %d0, %t, 4, %y; @!%p0 st.global.u32 [%d0], 0; @!%p0 exit;";
  EXPECT_EQ(verdict(split + leave + "bar.sync 0; st.shared.u32 [tile], 0;", 64), "clean");
  EXPECT_EQ(verdict(split + "@%p0 bra A; barrier.sync 0; bra B; A: barrier.sync 0; B:", 64),
            "clean");
  EXPECT_EQ(
      verdict(
          "mov.u32 %r0, 0; setp.lt.u32 %p0, %t, 32; @%p0 bar.arrive 1, 64; @!%p0 bar.sync 1, 64;",
          64),
      "clean");
  for (const char* wrong : {"@%p0 bra A; bar.sync 0; bra B; A: bar.sync 0; B:",
                            "@!%p0 bra A; bar.sync 0; A: st.shared.u32 [tile], 0;",
                            "@%p0 bar.warp.sync -1; bar.sync 0;", "bar.warp.sync 1;"}) {
    EXPECT_EQ(verdict(split + wrong, 64), "barrier-divergence") << wrong;
  }
}

TEST(Checkers, HangsAndTraps) {
  EXPECT_EQ(verdict("L: bra L;"), "hang");
  EXPECT_EQ(verdict("L: bar.sync 0; bra L;", 64), "hang");
  EXPECT_EQ(verdict("trap;"), "device-assert");
}

}  // namespace
}  // namespace kerncheck
