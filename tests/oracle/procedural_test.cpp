#include <gmock/gmock.h>

#include "tests/support/judging.hpp"

namespace kerncheck {
namespace {

using testing::HasSubstr;
using enum DType;
using Row = std::vector<double>;

std::string unary(const std::string& op, const Row& x, const Row& y, DType to = f32,
                  const char* contract = "standard") {
  return verdict_on("y = " + op, {{"x", row_of(x)}, {"y", row_of(y, to)}}, contract);
}

TEST(Quantizer, NamesTheBrokenProperty) {
  const std::string op = "quantize(x, scale=0.5)";
  EXPECT_EQ(unary(op, {0.25, 0.75, -0.75, 1e30, -INFINITY}, {0, 2, -2, 127, -128}, i8), "ok");
  EXPECT_THAT(unary(op, {0.25}, {1}, i8), HasSubstr("tie rule"));
  EXPECT_THAT(unary(op, {64}, {-128}, i8), HasSubstr("saturate"));
  EXPECT_THAT(unary(op, {1.4}, {2}, i8), HasSubstr("half a step"));
  EXPECT_THAT(unary("quantize(x, zero_point=9)", {3}, {3}, u8), HasSubstr("zero point 9"));
  EXPECT_THAT(unary("quantize(x, narrow=true)", {-127}, {-128}, i8), HasSubstr("code range"));
  EXPECT_EQ(unary("quantize(x, ties='away')", {0.5, -2.5}, {1, -3}, i4), "ok");
  EXPECT_EQ(unary("quantize(x, zero_point=1, offset='before')", {0.5}, {2}, u8), "ok");
  EXPECT_EQ(unary("quantize(x)", {0.25, 0.75, 2.5, 5, 7}, {0, 1, 2, 4, 6}, f4e2m1), "ok");
  EXPECT_THAT(unary("quantize(x)", {500}, {NAN}, f8e4m3fn), HasSubstr("saturate"));
}

TEST(Quantizer, HasAChoiceOnlyAtABoundaryAndMustRiseEvenThere) {
  const std::string op = "quantize(x, scale=3)";
  const double above = std::nextafter(4.5F, 5.0F);
  EXPECT_EQ(unary(op, {4.5, above}, {1, 1}, i8), "ok");
  EXPECT_EQ(unary(op, {4.5, above}, {2, 2}, i8), "ok");
  EXPECT_THAT(unary(op, {4.5, above}, {2, 1}, i8), HasSubstr("must not fall"));
  EXPECT_THAT(unary(op, {4.5001}, {1}, i8), HasSubstr("half a step"));
}

TEST(Quantizer, IsJudgedByTheScaleThatItChose) {
  const auto by_blocks = [](const Row& s, const Row& q) {
    return verdict_on("s = scale_for(x, to='i8', block=2); q = quantize(x, scale=s, block=2)",
                      {{"x", row_of({255, 150.6, 0})}, {"s", row_of(s)}, {"q", row_of(q, i8)}});
  };
  EXPECT_EQ(by_blocks({255.0 / 127, 0}, {127, 75, 0}), "ok");
  EXPECT_EQ(by_blocks({2, 1}, {127, 75, 0}), "ok");
  EXPECT_THAT(by_blocks({1.9, 1}, {127, 79, 0}), HasSubstr("does not cover"));
  EXPECT_THAT(by_blocks({4, 1}, {64, 38, 0}), HasSubstr("codes unused"));
  EXPECT_THAT(by_blocks({2, NAN}, {127, 75, 0}), HasSubstr("must be finite"));
  EXPECT_THAT(by_blocks({2, 0}, {127, 75, -128}), HasSubstr("block of zeros"));
}

TEST(Quantizer, TakesEachKnownMxExponentUnlessTheSpecPicks) {
  EXPECT_EQ(unary("mx_exponent(x, to='f4e2m1')", {7, 1}, {127}, u8), "ok");
  EXPECT_EQ(unary("mx_exponent(x, to='f4e2m1')", {7, 1}, {128}, u8), "ok");
  EXPECT_NE(unary("mx_exponent(x, to='f4e2m1')", {4, 1}, {128}, u8), "ok");
  EXPECT_NE(unary("mx_exponent(x, to='f4e2m1', rule='floor')", {7, 1}, {128}, u8), "ok");
  EXPECT_NE(unary("mx_exponent(x, to='f4e2m1', rule='ceil')", {7, 1}, {127}, u8), "ok");
}

TEST(Indices, MayBreakTiesAnyWayButNoOtherRule) {
  const Row x{5, 1, 5, 3, 3};
  EXPECT_EQ(unary("argtopk(x, k=3)", x, {2, 0, 4}, i32), "ok");
  EXPECT_THAT(unary("argtopk(x, k=3)", x, {0, 0, 3}, i32), HasSubstr("twice"));
  EXPECT_THAT(unary("argtopk(x, k=3)", x, {0, 2, 1}, i32),
              HasSubstr("element 3 of its row is larger"));
  EXPECT_THAT(unary("argtopk(x, k=3)", x, {0, 3, 2}, i32),
              HasSubstr("element 2 of its row is larger"));
  EXPECT_EQ(unary("argtopk(x, k=3, sorted=false)", x, {0, 3, 2}, i32), "ok");
  EXPECT_THAT(unary("argtopk(x, k=3)", x, {0, 2, 5}, i32), HasSubstr("must be 0 to 4"));
  EXPECT_THAT(unary("argmax(x)", Row(200, 1), {-1}, i8), HasSubstr("no index"));
  EXPECT_THAT(unary("argmax(x)", x, {1}, i64), HasSubstr("is larger"));
  EXPECT_THAT(unary("argmax(x, ties='first')", x, {2}, i64), HasSubstr("tie rule"));
  EXPECT_THAT(unary("argsort(x)[::-1]", x, {0, 0, 3, 4, 1}, i64), HasSubstr("twice"));
}

TEST(Indices, FollowTheKernelsOwnChoice) {
  const auto paired = [](double index, double payload) {
    return verdict_on("i = argmax(x); y = gather(w, i)", {{"x", row_of({2, 2})},
                                                          {"w", row_of({10, 20})},
                                                          {"i", row_of({index}, i32)},
                                                          {"y", row_of({payload})}});
  };
  EXPECT_EQ(paired(1, 20), "ok");
  EXPECT_THAT(paired(1, 10), HasSubstr("must be 20"));
}

TEST(Movement, IsBitExactAndTakesAnyRepeatedWriter) {
  const auto scattered = [](const Row& index, const Row& y) {
    return verdict_on("y = scatter(x, i, u)", {{"x", row_of({-0.0, 0})},
                                               {"i", row_of(index, i32)},
                                               {"u", row_of({1, 3})},
                                               {"y", row_of(y)}});
  };
  EXPECT_EQ(scattered({1, -1}, {-0.0, 1}), "ok");
  EXPECT_EQ(scattered({1, -1}, {-0.0, 3}), "ok");
  EXPECT_NE(scattered({1, -1}, {-0.0, 2}), "ok");
  EXPECT_THAT(scattered({1, 1}, {0, 3}), HasSubstr("bit for bit"));
  EXPECT_EQ(scattered({1, 2}, {7, 7}), "unchecked");
}

TEST(Integers, AreExactToAll64Bits) {
  Tensor x = row_of({0x1p62, 1}, i64);
  Tensor y = row_of({0x1p62}, i64);
  EXPECT_NE(verdict_on("y = sum(x)", {{"x", x}, {"y", y}}), "ok");
  y.set_bits(0, y.bits(0) + 1);
  EXPECT_EQ(verdict_on("y = sum(x)", {{"x", x}, {"y", y}}), "ok");
  EXPECT_EQ(verdict_on("y = floor_divide(x, 3)",
                       {{"x", row_of({6, -7}, i32)}, {"y", row_of({2, -3}, i32)}}),
            "ok");
  EXPECT_NE(
      verdict_on("y = floor_divide(x, 3)", {{"x", row_of({6}, i32)}, {"y", row_of({1}, i32)}}),
      "ok");
}

TEST(Conventions, AllPassUntilTheSpecPicksOne) {
  const Row masked{-INFINITY, -INFINITY};
  for (const double known : {0.0, 0.5, double{NAN}})
    EXPECT_EQ(unary("softmax(x)", masked, {known, known}), "ok");
  EXPECT_NE(unary("softmax(x)", masked, {1, 1}), "ok");
  EXPECT_NE(unary("softmax(x, masked='zero')", masked, {NAN, NAN}), "ok");
  EXPECT_NE(unary("max(x)", masked, {0}), "ok");
  EXPECT_NE(unary("max(x, nan='propagate')", {1, NAN}, {1}), "ok");
  EXPECT_EQ(unary("max(x, nan='ignore')", {1, NAN}, {1}), "ok");
  EXPECT_EQ(unary("cast(x, to='f8e4m3fn')", {500, 500}, {448, NAN}), "ok");
  EXPECT_NE(unary("cast(x, to='f8e4m3fn', overflow='saturate')", {500}, {NAN}), "ok");
  EXPECT_NE(unary("cast(x, to='f8e5m2', overflow='nan')", {1e6}, {57344}, f8e5m2), "ok");
  EXPECT_NE(unary("cast(x, to='bf16')", {1.001}, {1.001}), "ok");
  EXPECT_EQ(unary("cast(x, to='bf16', optional=true)", {1.001, 1.001}, {1.001, 1}), "ok");
}

TEST(Storage, AllowsATreeInHalfButNoRunningSum) {
  const auto summed = [](const std::string& op, double total, const char* contract) {
    return verdict_on("y = " + op, {{"x", row_of(Row(400, 1), bf16)}, {"y", row_of({total}, bf16)}},
                      contract);
  };
  EXPECT_NE(summed("sum(x)", 398, "standard"), "ok");
  EXPECT_EQ(summed("sum(x)", 398, "storage"), "ok");
  EXPECT_NE(summed("sum(x)", 256, "storage"), "ok");
  EXPECT_EQ(summed("sum(x[:100] * 3, accumulator='bf16')", 320, "standard"), "ok");
}

TEST(Standard, LetsAScaleGoIntoEachPartialSum) {
  const std::string op = "8 * sum(x[:2]) + x[2:]";
  const Row x{8400000, -4000000, 7300};
  EXPECT_EQ(unary(op, x, {35207296}), "ok");
  EXPECT_NE(unary(op, x, {35207200}), "ok");
}

TEST(Standard, AllowsWhatHonestKernelsDoAtTheEndsOfTheFormat) {
  EXPECT_EQ(unary("exp(x)", {-100}, {3.9e-44}), "ok");
  EXPECT_EQ(unary("log1p(x)", {-3e-40}, {-3.00001e-40}), "ok");
  EXPECT_EQ(unary("silu(x[:1]) * x[1:]", {-100, 6e36}, {NAN}), "unchecked");
  EXPECT_NE(unary("fmod(x, 0.125)", {3e38}, {NAN}), "ok");
}

TEST(Standard, LetsAComparisonThatFlushesPickEitherOperand) {
  for (const std::string op :
       {"min(x)", "minimum(x[:1], x[1:])", "-relu(-x[1:])", "clamp(x[1:], -1, x[:1])"}) {
    EXPECT_EQ(unary(op, {0, 1e-39}, {1e-39}), "ok") << op;
    EXPECT_NE(unary(op, {0, 1e-37}, {1e-37}), "ok") << op;
  }
  EXPECT_NE(unary("min(x)", {-1, 1e-39}, {1e-39}), "ok");
}

TEST(Standard, RefusesAnIntegerThatHasLostItsLowBits) {
  Tensor x = row_of({0x1p60, 1}, DType::i64);
  EXPECT_THAT(verdict_on("y = sum(x)", {{"x", x}, {"y", row_of({0x1p60}, DType::i64)}}),
              HasSubstr("1152921504606846976, which is wrong in its low bits"));
}

TEST(Indexing, TakesStrayIndicesAsItsModeSays) {
  const auto gives = [](const std::string& expression, const std::vector<double>& index,
                        const std::vector<double>& y) {
    return verdict_on(
        "y = " + expression,
        {{"x", row_of({10, 20, 30})}, {"i", row_of(index, DType::i32)}, {"y", row_of(y)}});
  };
  EXPECT_EQ(gives("gather(x, i, mode='clip')", {-1, 7}, {10, 30}), "ok");
  EXPECT_EQ(gives("gather(x, i, mode='wrap')", {-4, 7}, {30, 20}), "ok");
  EXPECT_EQ(gives("gather(x, i, 5, mode='fill')", {-1, 3, -4}, {30, 5, 5}), "ok");
  EXPECT_THAT(gives("gather(x, i, mode='clip')", {-1}, {30}), testing::HasSubstr("must be 10"));
  EXPECT_EQ(gives("dynamic_slice(x, squeeze(i), size=2)", {2}, {20, 30}), "ok");
  EXPECT_EQ(gives("dynamic_update(x, squeeze(i), x[:2])", {2}, {10, 10, 20}), "ok");
  EXPECT_THAT(gives("dynamic_update(x, squeeze(i), x[:2])", {2}, {10, 20, 10}),
              testing::HasSubstr("must be 10"));
}

}  // namespace
}  // namespace kerncheck
