#include <gmock/gmock.h>

#include <set>

#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;

// Block 0 writes 7 into `word` and raises a flag, for which block 1 waits. Returns what block 1
// then reads, on any schedule.
std::set<uint32_t> messages(const std::string& send, const std::string& receive) {
  const std::string body = "setp.eq.u32 %p0, %t, 1; @%p0 bra Wait; mov.u32 %r0, 0;" + send +
                           "bra Done; Wait: ld.volatile.global.u32 %r1, [flag];"
                           "setp.eq.u32 %p1, %r1, 0; @%p1 bra Wait;" +
                           receive + "Done:";
  std::set<uint32_t> seen;
  for (uint64_t schedule = 0; schedule < 8; ++schedule) {
    const Outcome outcome =
        run_ptx(body, 1, 2, ".global .u32 word = 0; .global .u32 flag = 0;", schedule);
    seen.insert(words_of(outcome).at(1));
  }
  return seen;
}

const std::string kRaise = "st.volatile.global.u32 [flag], 1;";

TEST(StoreBuffer, OnlyAFenceOrAReleaseKeepsAWriteBeforeItsFlag) {
  for (const std::string write :
       {"st.volatile.global.u32 [word], 7;", "atom.global.add.u32 %r2, [word], 7;"}) {
    for (const char* read :
         {"ld.volatile.global.u32 %r0, [word];", "atom.global.exch.b32 %r0, [word], 0;"}) {
      SCOPED_TRACE(write + read);
      const auto sent = [&](const std::string& then) { return messages(write + then, read); };
      EXPECT_THAT(sent(kRaise), ElementsAre(0, 7));
      EXPECT_THAT(sent("membar.cta;" + kRaise), ElementsAre(0, 7));
      EXPECT_THAT(sent("membar.gl;" + kRaise), ElementsAre(7));
      EXPECT_THAT(sent("st.release.gpu.global.u32 [flag], 1;"), ElementsAre(7));
    }
  }
}

TEST(StoreBuffer, AWriteIsLateOnlyOnceAndNeverToItsOwnBlock) {
  const std::string write = "st.volatile.global.u32 [word], 7;";
  const std::string read = "ld.volatile.global.u32 %r0, [word];";
  EXPECT_THAT(messages(write + kRaise, read + read), ElementsAre(7));
  EXPECT_THAT(messages(write + read + kRaise, read), ElementsAre(7));
}

TEST(StoreBuffer, AnAtomicStaysLateBehindTheReadersOwn) {
  const std::string add = "red.global.add.u32 [word], 7;";
  EXPECT_THAT(messages(add + kRaise, add + "atom.global.exch.b32 %r0, [word], 0;"),
              ElementsAre(7, 14));
}

TEST(StoreBuffer, NoAtomicIsLost) {
  const std::string body =
      "mov.u32 %r0, 0; red.global.add.u32 [word], 1; Wait: ld.volatile.global.u32 %r0, [word];"
      "setp.lt.u32 %p0, %r0, 12; @%p0 bra Wait;";
  EXPECT_THAT(words_of(run_ptx(body, 4, 3, ".global .u32 word = 0;", 1)),
              testing::AllOf(testing::SizeIs(12), testing::Each(12)));
}

}  // namespace
}  // namespace kerncheck
