#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "core/util/error.hpp"
#include "generators/cases.hpp"
#include "oracle/judge/oracle.hpp"
#include "tests/support/judging.hpp"

namespace kerncheck {
namespace {

using Floats = std::vector<float>;

bool accepts(const std::string& spec, const std::vector<double>& x, const std::vector<double>& y,
             DType from = DType::f32, DType to = DType::f32, const char* contract = "standard") {
  const Domain domain = make_domain(spec, {}, {{"x", "[]"}, {"y", "[]"}});
  const Tensor got = make_tensor({std::ssize(y)}, y, to);
  const Case test{{}, {{"x", {make_tensor({std::ssize(x)}, x, from)}}, {"y", {got}}}};
  return !Oracle(domain.graph, find_contract(contract))
              .judge(test, {{"y", got}}, Rigor::screen)
              .mismatch;
}

// Whether `kernel` is accepted on a thousand generated rows.
bool survives(const std::string& op, Floats (*kernel)(Floats)) {
  const Domain domain =
      make_domain("y = " + op + "(x)", {{"n", 100}}, {{"x", "[n]"}, {"y", "[n]"}});
  const CaseGenerator generator(domain, [](const Case&) { return std::nullopt; });
  Random random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<uint64_t> words(16);
    std::ranges::generate(words, [&] { return random.next(); });
    Choices choices(words);
    const Tensor x = generator.draw(choices).tensors.at("x").tensor;
    Floats row(x.size());
    for (int64_t i = 0; i < x.size(); ++i) row[i] = static_cast<float>(x.value(i));
    const Floats y = kernel(row);
    if (!accepts("y = " + op + "(x)", {row.begin(), row.end()}, {y.begin(), y.end()})) return false;
  }
  return true;
}

template <bool guards_infinity, bool starts_at_zero = false>
Floats online_softmax(Floats x) {
  float peak = starts_at_zero ? 0 : -INFINITY;
  float total = 0;
  for (const float value : x) {
    if (guards_infinity && value == -INFINITY) continue;
    const float next = std::max(peak, value);
    total =
        total * std::exp2((peak - next) * 1.44269504F) + std::exp2((value - next) * 1.44269504F);
    peak = next;
  }
  for (float& value : x) value = std::exp(value - peak) * (1 / total);
  return x;
}

enum class Variance : uint8_t { two_pass, welford, naive, unbiased, eps_outside };

template <Variance method>
Floats layernorm(Floats x) {
  const auto n = static_cast<float>(x.size());
  float mean = method == Variance::welford ? 0 : std::accumulate(x.begin(), x.end(), 0.0F) / n;
  float squares = 0;
  for (float count = 0; const float value : x) {
    const float delta = value - mean;
    if (method == Variance::welford) mean += delta / ++count;
    squares += method == Variance::naive ? value * value : delta * (value - mean);
  }
  float variance = squares / (method == Variance::unbiased && n > 1 ? n - 1 : n);
  if (method == Variance::naive) variance -= mean * mean;
  const float scale = 1 / (method == Variance::eps_outside ? std::sqrt(variance) + 1e-5F
                                                           : std::sqrt(variance + 1e-5F));
  for (float& value : x)
    value = method == Variance::welford ? value * scale - mean * scale : (value - mean) * scale;
  return x;
}

template <const FloatFormat& format, Rounding mode>
Floats running_sum(Floats x) {
  for (double sum = 0; float& value : x)
    value = static_cast<float>(sum = format.round(sum + value, mode));
  return x;
}

TEST(Standard, AcceptsHonestAlgorithms) {
  EXPECT_TRUE(survives("softmax", online_softmax<true>));
  EXPECT_TRUE(survives("layernorm", layernorm<Variance::two_pass>));
  EXPECT_TRUE(survives("layernorm", layernorm<Variance::welford>));
  EXPECT_TRUE(survives("cumsum", running_sum<kF32, Rounding::nearest_even>));
  EXPECT_TRUE(survives("cumsum", running_sum<kF32, Rounding::toward_zero>));
}

TEST(Standard, RejectsFaultyOnes) {
  EXPECT_FALSE(survives("softmax", online_softmax<false>));
  EXPECT_FALSE(survives("softmax", online_softmax<true, true>));
  EXPECT_FALSE(survives("layernorm", layernorm<Variance::naive>));
  EXPECT_FALSE(survives("layernorm", layernorm<Variance::unbiased>));
  EXPECT_FALSE(survives("layernorm", layernorm<Variance::eps_outside>));
  EXPECT_FALSE(survives("cumsum", running_sum<kTf32, Rounding::nearest_even>));
}

TEST(Standard, AllowsAnyOrderAcrossOps) {
  const std::string spec = "y = x[0:1] + x[1:2] + x[2:3]";
  EXPECT_TRUE(accepts(spec, {1, -1, 0x1p-40}, {0x1p-40}));
  EXPECT_TRUE(accepts(spec, {1, -1, 0x1p-40}, {0}));
  EXPECT_FALSE(accepts(spec, {1, -1, 0x1p-40}, {0}, DType::f32, DType::f32, "exact"));
}

// The example at the top of oracle/intervals/evaluator.hpp.
TEST(Standard, BoundsAnOpenSumOfThreeTerms) {
  const auto verdict = [](double y) {
    return verdict_on(
        "y = a + b + c",
        {{"a", row_of({0x1p24})}, {"b", row_of({1})}, {"c", row_of({1})}, {"y", row_of({y})}});
  };
  for (const double y : {0x1p24, 0x1p24 + 2, 0x1p24 + 4}) EXPECT_EQ(verdict(y), "ok") << y;
  for (const double y : {0x1p24 - 1, 0x1p24 + 6})
    EXPECT_NE(verdict(y).find("must be 16777216 to 16777220"), std::string::npos) << verdict(y);
}

TEST(Standard, IsExactWhereEveryOrderIs) {
  EXPECT_TRUE(accepts("y = sum(x)", {4096, -4096, 3}, {3}));
  EXPECT_FALSE(accepts("y = sum(x)", {4096, -4096, 3}, {3 + 0x1p-22}));
}

TEST(Standard, HoldsTheFinalRoundingToNearestEven) {
  EXPECT_TRUE(accepts("y = copy(x)", {1 + 0x1p-8}, {1}, DType::f32, DType::bf16));
  EXPECT_FALSE(accepts("y = copy(x)", {1 + 0x1p-8}, {1 + 0x1p-7}, DType::f32, DType::bf16));
}

TEST(Standard, KnowsTheSpecialValues) {
  EXPECT_TRUE(accepts("y = x * 2", {1e-40}, {0}));
  EXPECT_TRUE(accepts("y = rmsnorm(x)", {1e30, 1}, {0, 0}));
  EXPECT_TRUE(accepts("y = relu(x)", {NAN, NAN}, {0, NAN}));
  EXPECT_FALSE(accepts("y = x + 1", {1}, {NAN}));
  EXPECT_FALSE(accepts("y = x + 1", {NAN}, {1}));
  EXPECT_FALSE(accepts("y = exp(x)", {100}, {3e38}));
  EXPECT_FALSE(accepts("y = copy(x)", {-0.0}, {0.0}));
}

TEST(Standard, LetsEveryOpFlushASubnormalResult) {
  EXPECT_TRUE(accepts("y = softmax(x)", {85, 85, 85, 85, -1}, {0.25, 0.25, 0.25, 0.25, 0}));
  EXPECT_TRUE(accepts("y = exp(x)", {-87.5}, {0}));
  EXPECT_TRUE(accepts("y = x / 4", {4e-38}, {0}));
  EXPECT_TRUE(accepts("y = mean(x)", {2e-38, 0}, {0}));
  EXPECT_TRUE(accepts("y = sum(x)", {3e-38, -2e-38}, {0}));
  EXPECT_TRUE(accepts("y = silu(x)", {2e-38}, {0}));
  EXPECT_TRUE(accepts("y = rmsnorm(x, eps=16)", {4e-38}, {0}));
}

TEST(Fast, StillTellsTheTwoGelusApart) {
  const std::vector by_tanh{-0.00363739};
  EXPECT_TRUE(
      accepts("y = gelu(x, approximate='tanh')", {-3}, by_tanh, DType::f32, DType::f32, "fast"));
  EXPECT_FALSE(accepts("y = gelu(x)", {-3}, by_tanh, DType::f32, DType::f32, "fast"));
}

TEST(Standard, JudgesF64InF64) {
  EXPECT_TRUE(accepts("y = exp(x)", {1}, {std::exp(1.0)}, DType::f64, DType::f64));
  EXPECT_FALSE(accepts("y = exp(x)", {1}, {std::exp(1.0) + 1e-14}, DType::f64, DType::f64));
}

TEST(Integers, AreExactOrNotJudged) {
  EXPECT_TRUE(accepts("y = sum(x * x)", {30000, 1}, {900000001}, DType::i32, DType::i32));
  EXPECT_FALSE(accepts("y = sum(x * x)", {30000, 1}, {900000000}, DType::i32, DType::i32));
  EXPECT_THROW(accepts("y = x / 2", {1}, {0}, DType::i32, DType::i32), Unsupported);
}

}  // namespace
}  // namespace kerncheck
