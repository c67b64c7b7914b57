// Each quick way through the executor gives the same bits as the slow way that it stands in for.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "core/util/random.hpp"
#include "ptx/instructions/halves.hpp"
#include "ptx/instructions/tensor_core.hpp"
#include "tests/support/ptx.hpp"

namespace kerncheck::ptx {
namespace {

template <Half kHalf>
void expect_as_in_software(const FloatFormat& format) {
  Random random(1);
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const float value = widen<kHalf>(bits | 0xabcd0000);
    ASSERT_EQ(kF32.encode(value), kF32.encode(format.decode(bits))) << bits;
    // The value, the tie above it, and the neighbours of that tie.
    const auto tie = static_cast<float>((value + format.decode(bits + 1)) / 2);
    for (const float x : {value, tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie),
                          65520.0F, std::bit_cast<float>(static_cast<uint32_t>(random.next()))})
      ASSERT_EQ(narrow<kHalf>(x), format.encode(x)) << x;
    const float b = widen<kHalf>(random.next()), c = widen<kHalf>(random.next());
    const double product = static_cast<double>(value) * b;
    ASSERT_EQ(narrow<kHalf>(value * b), format.encode(product)) << value << " * " << b;
    // Where the product is a tie, the least addend decides.
    for (const float addend :
         {c, widen<kHalf>(1), widen<kHalf>(0x8001), -static_cast<float>(format.round(product))}) {
      ASSERT_EQ(narrow<kHalf>(fused_to_odd(value, b, addend)),
                format.encode(round_to_odd(product + addend, sum_error(product, addend))))
          << value << " * " << b << " + " << addend;
    }
  }
}

TEST(FastPaths, ConvertAndMultiplyHalvesAsSoftwareDoes) {
  expect_as_in_software<Half::f16>(kF16);
  expect_as_in_software<Half::bf16>(kBf16);
}

TEST(FastPaths, MultiplyMatricesAsTheModelOfTensorCoresDoes) {
  Random random(2);
  int taken = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const FloatFormat& format = *std::array{&kF16, &kBf16, &kTf32}[trial % 3];
    const TensorCoreStep step =
        step_of(format, trial % 2 == 0 ? TensorCores::a100 : TensorCores::h100);
    const int spread = std::array{1, 8, 24, 76, 200}[trial % 5];
    // In some trials every term is nearly the largest there is, and none cancels.
    const auto draw = [&](const FloatFormat& to) {
      const double value = trial % 7 == 0     ? 1.999
                           : random.one_in(4) ? 0
                                              : random.sign() * (1 + random.uniform());
      return static_cast<float>(
          to.round(std::ldexp(value, static_cast<int>(random.below(spread)) - spread / 2),
                   Rounding::toward_zero));
    };
    FloatMatrices quick{16, 8, format == kTf32 ? 8 : 16};
    Matrices slow{quick.m, quick.n, quick.k};
    for (int i = 0; i < 256; ++i) {
      slow.a[i] = quick.a[i] = draw(format);
      slow.b[i] = quick.b[i] = draw(format);
      slow.c[i] = quick.c[i] = draw(kF32);
    }
    if (!multiply_add_quickly(quick, format, step)) continue;
    ++taken;
    multiply_add(slow, {&format, &format, &kF32, &kF32}, step);
    for (int i = 0; i < 128; ++i)
      ASSERT_EQ(std::bit_cast<uint32_t>(quick.c[i]), kF32.encode(slow.c[i])) << trial;
  }
  EXPECT_GT(taken, 400);
  EXPECT_LT(taken, 600);
}

// Thread t gets the float (t - 512) * step.
std::vector<uint32_t> of_a_ramp(const std::string& op, float step) {
  return words_of(run_ptx("sub.s32 %r1, %t, 512; cvt.rn.f32.s32 %r1, %r1; mov.b32 %r2, " +
                              std::to_string(std::bit_cast<uint32_t>(step)) +
                              "; mul.f32 %r1, %r1, %r2;" + op + " %r0, %r1;",
                          1024));
}

TEST(FastPaths, ComputePowersAndTanhWithinOneUlp) {
  for (const float step : {1e-30F, 1e-4F, 0.0173F, 0.31F, 1e30F}) {
    const auto powers = of_a_ramp("ex2.approx.f32", step),
               slopes = of_a_ramp("tanh.approx.f32", step);
    for (int t = 0; t < 1024; ++t) {
      const double x = static_cast<float>(t - 512) * step;
      EXPECT_NEAR(powers.at(t), kF32.encode(std::exp2(x)), x < 0 ? 1 : 0) << x;
      EXPECT_EQ(slopes.at(t), kF32.encode(std::tanh(x))) << x;
    }
  }
}

TEST(FastPaths, DivideWordsExactly) {
  for (const std::string type : {"u32", "s32"}) {
    for (const std::string op : {"div.", "rem."}) {
      const std::string wide = type.substr(0, 1) + "64";
      // The difference from the same operation in 64 bits.
      const auto differences = words_of(run_ptx(
          fmt::format(
              "mul.lo.u32 %r1, %t, 2654435769; mul.lo.u32 %r2, %r1, %r1; and.b32 %r3, %t, 31;"
              "shr.{0} %r2, %r2, %r3; or.b32 %r2, %r2, 1; {1}{0} %r4, %r1, %r2;"
              "cvt.{2}.{0} %d1, %r1; cvt.{2}.{0} %d2, %r2; {1}{2} %d3, %d1, %d2;"
              "cvt.u32.u64 %r5, %d3; xor.b32 %r0, %r4, %r5;",
              type, op, wide),
          1024));
      EXPECT_EQ(differences, std::vector<uint32_t>(1024)) << op << type;
    }
  }
}

// Word i of the tile holds i. Each lane loads word (t / width) * pitch + (t % width) * step, and
// one lane may stray from that.
TEST(FastPaths, LoadATileInAnyPattern) {
  for (const int width : {4, 8, 16}) {
    for (const auto& [pitch, step] : {std::pair{3, 0}, {0, 1}, {5, 1}, {1, 2}}) {
      for (const int stray : {0, 1, 8, 31, 99}) {
        std::vector<uint32_t> expected(32);
        for (int t = 0; t < 32; ++t)
          expected[t] = t / width * pitch + t % width * step + (t == stray ? 2 : 0);
        const std::string body = fmt::format(
            "mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 4, %r1; st.shared.u32 [%r2], %t;"
            "add.u32 %r3, %t, 32; st.shared.u32 [%r2+128], %r3; bar.sync 0;"
            "div.u32 %r3, %t, {0}; rem.u32 %r4, %t, {0}; mul.lo.u32 %r3, %r3, {1};"
            "mad.lo.u32 %r3, %r4, {2}, %r3; setp.eq.u32 %p0, %t, {3}; @%p0 add.u32 %r3, %r3, 2;"
            "mad.lo.u32 %r2, %r3, 4, %r1; ld.shared.u32 %r0, [%r2];",
            width, pitch, step, stray);
        EXPECT_EQ(words_of(run_ptx(body, 32)), expected) << body;
      }
    }
  }
}

TEST(FastPaths, KeepAGuardedResultFromTheLastTimeRoundALoop) {
  // %r2 is set in the first round alone, and the registers around it live only within a round.
  const auto words =
      words_of(run_ptx("mov.u32 %r1, 0; mov.u32 %r0, 0; again: setp.eq.u32 %p1, %r1, 0; add.u32 "
                       "%r3, %t, 7; @%p1 add.u32 %r2, %r3, 0;"
                       "add.u32 %r0, %r0, %r2; mul.lo.u32 %r4, %r1, 1; add.u32 %r5, %r4, 1; "
                       "mov.u32 %r1, %r5; setp.lt.u32 %p2, %r1, 3; @%p2 bra again;",
                       2));
  EXPECT_EQ(words, (std::vector<uint32_t>{21, 24}));
}

TEST(FastPaths, LeaveACopyUndefinedUntilItHasRun) {
  EXPECT_EQ(
      verdict_on_every_schedule("setp.eq.u32 %p1, %t, 0; @%p1 bra over; mov.u32 %r0, 5; over:", 2),
      "uninitialized-read");
}

}  // namespace
}  // namespace kerncheck::ptx
