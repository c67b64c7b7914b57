// Operands that are more than one scalar: the carry flag, vectors, and addresses that must be
// aligned.

#include <gmock/gmock.h>

#include "core/util/text.hpp"
#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

uint32_t word_from(const std::string& body, const std::string& variables = "") {
  return words_of(run_ptx(body, 1, 1, variables)).at(0);
}

TEST(CarryFlag, IsSetByASubtractionThatDoesNotBorrow) {
  EXPECT_EQ(word_from("sub.cc.u32 %r1, 5, 3; addc.u32 %r0, 0, 0;"), 1);
  EXPECT_EQ(word_from("sub.cc.u32 %r1, 3, 5; addc.u32 %r0, 0, 0;"), 0);
  EXPECT_EQ(word_from("sub.cc.u32 %r1, 3, 5; subc.u32 %r0, 9, 0;"), 8);
  EXPECT_EQ(word_from("add.cc.u32 %r1, 1, 1; subc.u32 %r0, 9, 0;"), 8);
}

TEST(VectorRegisters, AreLoadedMovedAndTakenApart) {
  const std::string table = ".global .align 16 .b32 table[4] = {1, 2, 3, 4};";
  EXPECT_EQ(word_from("{ .reg .v4 .b32 v, w; ld.global.v4.b32 v, [table]; mov.v4.b32 w, v;"
                      "mov.v4.b32 w, {w.y, w.x, w.a, w.b}; st.shared.v4.b32 [tile], w;"
                      "ld.shared.u32 %r1, [tile+4]; mad.lo.u32 %r0, w.z, 10, %r1; }",
                      table),
            41);
  EXPECT_EQ(word_from("{ .reg .v2 .b16 pair; mov.b32 pair, 0x00020001; mov.b16 pair.x, 3; mov.b32 "
                      "%r0, pair; }"),
            0x00020003);
}

TEST(VectorAtomics, UpdateEachElementAndNeedTheWholeAligned) {
  const std::string table = ".global .align 16 .f32 table[8] = {1.0, 2.0, 3.0, 4.0};";
  const auto add_at = [](int offset) {
    return fmt::format(
        "atom.global.v4.f32.add {{%r1, %r2, %r3, %r4}}, [table+{}], {{1.0, 1.0, 1.0, 8.0}};"
        "ld.global.f32 %r5, [table+12]; mul.f32 %r0, %r5, %r3;",
        offset);
  };
  EXPECT_EQ(word_from(add_at(0), table), kF32.encode(36));
  EXPECT_EQ(verdict_on_every_schedule(add_at(8), 1, 1, table), "misaligned");
}

TEST(Minimum, OfMagnitudesTakesTheSignOfTheProduct) {
  EXPECT_EQ(word_from("min.xorsign.abs.f32 %r0, -5.0, 2.0;"), kF32.encode(-2));
  EXPECT_EQ(word_from("max.xorsign.abs.f32 %r0, -5.0, -2.0;"), kF32.encode(5));
  EXPECT_EQ(word_from("min.NaN.xorsign.abs.f32 %r0, 0fffc00000, 2.0;"), 0x7fffffff);
}

TEST(SharedVariables, AreAlignedAsPtxasPlacesThem) {
  const auto verdict = [](const std::string& declarations, const std::string& first) {
    return verdict_on_every_schedule(declarations + fmt::format("st.shared.u32 [{}], 0;", first) +
                                         "st.shared.v4.u32 [wide], {0, 0, 0, 0}; mov.u32 %r0, 0;",
                                     1);
  };
  const std::string word = ".shared .b32 word;", wide = ".shared .align 4 .b8 wide[16];";
  EXPECT_EQ(verdict(word + wide, "word"), "misaligned");
  EXPECT_EQ(verdict(wide + word, "word"), "clean");
  EXPECT_EQ(verdict(word + wide, "wide"), "clean");
  EXPECT_EQ(verdict(word + ".shared .align 16 .b8 wide[16];", "word"), "clean");
}

TEST(Wmma, NeedsItsMatrixAlignedToAFragmentAndItsStrideTo16Bytes) {
  const auto verdict = [](int offset, int stride) {
    return verdict_on_every_schedule(
        fmt::format("wmma.load.c.sync.aligned.row.m16n16k16.global.f32 {{%r0, %r1, %r2, %r3, %r4, "
                    "%r5, %r6, %r7}}, [matrix+{}], {};",
                    offset, stride),
        32, 1, ".global .align 32 .f32 matrix[512];");
  };
  EXPECT_EQ(verdict(32, 20), "clean");
  EXPECT_EQ(verdict(16, 16), "misaligned");
  EXPECT_EQ(verdict(0, 18), "misaligned");
}

}  // namespace
}  // namespace kerncheck
