// Each expected value is worked out from the PTX ISA's definition of the instruction.

#include <gmock/gmock.h>

#include "core/util/error.hpp"
#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void expect_results(const std::vector<std::pair<std::string, uint32_t>>& rows) {
  for (const auto& [body, result] : rows)
    EXPECT_THAT(words_of(run_ptx(body)), ElementsAre(result)) << body;
}

TEST(Instructions, Integer) {
  expect_results({
      {"add.sat.s32 %r0, 0x7fffffff, 5;", 0x7fffffff},
      {"mul.hi.s32 %r0, -2, 0x40000000;", 0xffffffff},
      {"mul.hi.u32 %r0, -2, 0x40000000;", 0x3fffffff},
      {"mul.wide.s16 %r0, -2, 3;", 0xfffffffa},
      {"mul.wide.u16 %r0, -1, -1;", 0xfffe0001},
      {"mul.hi.u64 %d0, -1, 16; cvt.u32.u64 %r0, %d0;", 15},
      {"mad.hi.u32 %r0, 0x80000000, 4, 7;", 9},
      {"mul24.lo.s32 %r0, 0x01ffffff, 3;", 0xfffffffd},
      {"div.s32 %r0, -7, 2;", 0xfffffffd},
      {"rem.s32 %r0, -7, 2;", 0xffffffff},
      {"div.s32 %r0, 0x80000000, -1;", 0x80000000},
      {"min.u32 %r0, -1, 2;", 2},
      {"max.s16 %h0, -1, -5; cvt.s32.s16 %r0, %h0;", 0xffffffff},
      {"abs.s32 %r0, -9;", 9},
      {"sad.s32 %r0, -3, 4, 100;", 107},
      {"add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 5, 0;", 6},
      {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4},
      {"mad.lo.cc.u32 %r1, -1, 1, 1; madc.hi.u32 %r0, 0x80000000, 2, 0;", 2},
      {"dp4a.s32.u32 %r0, 0x010203ff, 0x010101ff, 1000;", 751},
      {"dp2a.hi.s32.s32 %r0, 0x0002ffff, 0x03040000, 0;", 2},
  });
}

TEST(Instructions, Bits) {
  expect_results({
      {"shl.b32 %r0, 1, 32;", 0},
      {"shr.s32 %r0, -8, 99;", 0xffffffff},
      {"shr.u16 %h0, -1, 12; cvt.u32.u16 %r0, %h0;", 15},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
      {"shf.r.clamp.b32 %r0, 1, 2, 40;", 2},
      {"bfe.s32 %r0, 0xf0, 4, 4;", 0xffffffff},
      {"bfe.u32 %r0, 0xf0000000, 30, 8;", 3},
      {"bfi.b32 %r0, 0xab, 0x11111111, 8, 8;", 0x1111ab11},
      {"bfind.s32 %r0, -2;", 0},
      {"bfind.shiftamt.u32 %r0, 1;", 31},
      {"brev.b32 %r0, 3;", 0xc0000000},
      {"clz.b64 %r0, 1;", 63},
      {"popc.b32 %r0, 0xf0f;", 8},
      {"bmsk.clamp.b32 %r0, 4, 99;", 0xfffffff0},
      {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741;", 0xff774411},
      {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x6a;", 0x6a},
      {"mov.b64 %d0, {1, 2}; mov.b64 {_, %r0}, %d0;", 2},
      {"not.pred %p0, 0; selp.b32 %r0, 4, 5, %p0;", 4},
  });
}

TEST(Instructions, FloatingPoint) {
  expect_results({
      {"add.rn.f32 %r0, 1.0, 0f33800000;", 0x3f800000},
      {"add.rp.f32 %r0, 1.0, 0f00000001;", 0x3f800001},
      {"fma.rm.f32 %r0, 0f80000001, 0f00000001, 1.0;", 0x3f7fffff},
      {"div.rz.f32 %r0, 1.0, 3.0;", 0x3eaaaaaa},
      {"mul.ftz.f32 %r0, 0f00000001, 0f7f000000;", 0},
      {"mul.ftz.f32 %r0, 0f80800000, 0.5;", 0x80000000},
      {"add.sat.f32 %r0, 0f7f800000, 0fff800000;", 0},
      {"sub.f32 %r0, 0f7f800000, 0f7f800000;", 0x7fffffff},
      {"div.approx.f32 %r0, 0f7f000000, 0f7f000000;", 0},
      {"min.f32 %r0, 0.0, -0.0;", 0x80000000},
      {"max.f32 %r0, 0f7fc00000, 2.0;", 0x40000000},
      {"max.NaN.f32 %r0, 0f7fc00000, 2.0;", 0x7fffffff},
      {"copysign.f32 %r0, -1.0, 2.0;", 0xc0000000},
      {"ex2.approx.f32 %r0, 3.0;", 0x41000000},
      {"sqrt.rn.f64 %d0, 4.0; mov.b64 {_, %r0}, %d0;", 0x40000000},
      {"add.f16x2 %r0, 0x3c006800, 0x3c003c00;", 0x40006800},
      {"fma.rn.relu.f16x2 %r0, 0x3c003c00, 0xbc003c00, 0;", 0x00003c00},
      // 1.0625 squared is a tie in bf16, and the tiny addend must break it.
      {"fma.rn.bf16 %h0, 0x3f88, 0x3f88, 0x0001; cvt.u32.u16 %r0, %h0;", 0x3f91},
  });
}

TEST(Instructions, ComparisonsAndConversions) {
  expect_results({
      {"set.ltu.u32.f32 %r0, 0f7fc00000, 1.0;", 0xffffffff},
      {"set.ne.u32.f32 %r0, 0f7fc00000, 1.0;", 0},
      {"set.lo.f32.u32 %r0, 1, -1;", 0x3f800000},
      {"set.gt.f16x2.f16x2 %r0, 0x40000000, 0x3c003c00;", 0x3c000000},
      {"setp.eq.u32 %p2, 1, 0; setp.lt.and.s32 %p0|%p1, 2, 1, !%p2; selp.b32 %r0, 1, 0, %p1;", 1},
      {"slct.b32.s32 %r0, 7, 8, -1;", 8},
      {"testp.subnormal.f32 %p0, 0f00000001; selp.b32 %r0, 1, 0, %p0;", 1},
      {"cvt.rni.s32.f32 %r0, 2.5;", 2},
      {"cvt.rmi.s32.f32 %r0, -0.5;", 0xffffffff},
      {"cvt.rzi.u32.f32 %r0, -3.0;", 0},
      {"cvt.rzi.s32.f32 %r0, 0f7f800000;", 0x7fffffff},
      {"cvt.rzi.s8.f32 %r0, -300.0;", 0xffffff80},
      {"cvt.sat.u8.s32 %r0, 300;", 255},
      {"cvt.s32.s8 %r0, 0x180;", 0xffffff80},
      {"cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5f000001},
      {"cvt.rz.f32.s32 %r0, 0x7fffffff;", 0x4effffff},
      {"cvt.rpi.f32.f32 %r0, 1.25;", 0x40000000},
      {"cvt.rn.f16x2.f32 %r0, 1.0, 2.0;", 0x3c004000},
      {"cvt.rn.satfinite.f16.f32 %h0, 1e9; cvt.u32.u16 %r0, %h0;", 0x7bff},
      {"cvt.rna.tf32.f32 %r0, 0f3f801000;", 0x3f802000},
  });
}

TEST(Instructions, MemoryAndAtomics) {
  const std::string seven = "st.shared.u32 [tile], 7;";
  const std::string read = "ld.shared.u32 %r0, [tile];";
  expect_results({
      {"st.shared.v2.u16 [tile], {0x80, 1}; ld.shared.s8 %r0, [tile];", 0xffffff80},
      {"mov.u64 %d0, tile+8; cvta.shared.u64 %d0, %d0; st.u32 [%d0+-8], 3;" + read, 3},
      {"{ .local .b32 a[2]; st.local.u32 [a+4], 9; ld.local.u32 %r0, [a+4]; }", 9},
      {seven + "atom.shared.min.s32 %r0, [tile], -1;", 7},
      {seven + "red.shared.min.s32 [tile], -1;" + read, 0xffffffff},
      {seven + "red.shared.inc.u32 [tile], 7;" + read, 0},
      {seven + "red.shared.dec.u32 [tile], 5;" + read, 5},
      {seven + "atom.shared.cas.b32 _, [tile], 6, 1;" + read, 7},
      {seven + "atom.shared.cas.b32 _, [tile], 7, 1;" + read, 1},
      {"st.shared.u32 [tile], 0x3c003c00; red.shared.add.noftz.f16x2 [tile], 0x3c000000;" + read,
       0x40003c00},
  });
}

TEST(Instructions, AcrossAWarp) {
  const auto lanes = [](const std::string& body) { return words_of(run_ptx(body, 4)); };
  EXPECT_THAT(lanes("shfl.sync.up.b32 %r0, %t, 1, 0, -1;"), ElementsAre(0, 0, 1, 2));
  EXPECT_THAT(lanes("shfl.sync.down.b32 %r0, %t, 1, 0x1e1f, -1;"), ElementsAre(1, 1, 3, 3));
  EXPECT_THAT(lanes("shfl.sync.bfly.b32 %r0, %t, 3, 31, -1;"), ElementsAre(3, 2, 1, 0));
  EXPECT_THAT(lanes("shfl.sync.idx.b32 %r0, %t, 1, 0x1e1f, -1;"), ElementsAre(1, 1, 3, 3));
  EXPECT_THAT(lanes("shfl.sync.up.b32 _|%p0, %t, 2, 0, -1; selp.b32 %r0, 1, 0, %p0;"),
              ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(lanes("setp.lt.u32 %p0, %t, 1; vote.sync.ballot.b32 %r0, !%p0, 15;"),
              testing::Each(14));
  EXPECT_THAT(lanes("shr.u32 %r1, %t, 1; match.any.sync.b32 %r0, %r1, 15;"),
              ElementsAre(3, 3, 12, 12));
  EXPECT_THAT(
      lanes("setp.lt.u32 %p0, %t, 2; selp.b32 %r1, 3, 12, %p0; redux.sync.add.u32 %r0, %t, %r1;"),
      ElementsAre(1, 1, 5, 5));
  EXPECT_THAT(words_of(run_ptx("setp.lt.u32 %p0, %t, 40; bar.red.popc.u32 %r0, 0, %p0;", 64)),
              testing::AllOf(testing::SizeIs(64), testing::Each(40)));
}

TEST(Instructions, AreRefusedByNameAndLineAndNeverSkipped) {
  for (const char* body :
       {"frobnicate.b32 %r0;", "add.wibble.s32 %r0, 1, 2;", "prmt.b32.f4e %r0, 1, 2, 3;",
        "max.f32 %r0, 1.0, 2.0, 3.0;", "mov.u32 %r0, %pm0;"}) {
    const std::string name(body, std::string_view(body).find(' '));
    EXPECT_THAT([&] { run_ptx(body); },
                testing::ThrowsMessage<Unsupported>(HasSubstr(name + " at test.ptx:5")));
  }
}

TEST(Parser, NamesTheLineOfAMistake) {
  const auto fails = [](const std::string& body, const char* message) {
    EXPECT_THAT([&] { run_ptx(body); }, testing::ThrowsMessage<InputError>(HasSubstr(message)));
  };
  fails("mov.u32 %r0 1;", "test.ptx:5: expected ',' or ';'");
  fails("bra nowhere;", "test.ptx:5: bra: unknown label nowhere");
  fails(std::string(100'000, '{'), "at most 64 nested scopes");
  fails("mov.u32 %r0, " + std::string(100'000, '['), "at most 64 nested brackets");
}

}  // namespace
}  // namespace kerncheck
