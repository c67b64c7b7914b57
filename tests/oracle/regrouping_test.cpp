#include <gtest/gtest.h>

#include <cmath>

#include "generators/cases.hpp"
#include "tests/support/judging.hpp"

namespace kerncheck {
namespace {

using Formula = float (*)(float a, float b, float c);

// What the oracle first objects to in a formula computed in f32, over cases of every regime.
std::string objection(const std::string& spec, Formula formula) {
  const Domain domain =
      make_domain(spec.find('=') == std::string::npos ? "y = " + spec : spec, {{"n", 24}},
                  {{"a", "[n]"}, {"b", "[n]"}, {"c", "[n]"}, {"y", "[n]"}});
  const CaseGenerator generator(domain, [](const Case&) { return std::nullopt; });
  Random random(1);
  for (int trial = 0; trial < 1500; ++trial) {
    Choices choices(random.words(generator.length()));
    const Case test = generator.draw(choices);
    Outputs outputs{{"y", Tensor::zeros(DType::f32, test.tensors.at("y").tensor.shape)}};
    for (int64_t i = 0; i < outputs["y"].size(); ++i) {
      const auto at = [&](const char* name) {
        return static_cast<float>(test.tensors.at(name).tensor.value(i));
      };
      outputs["y"].set_value(i, formula(at("a"), at("b"), at("c")));
    }
    const auto mismatch = Oracle(domain.graph, find_contract("standard"))
                              .judge(test, outputs, Rigor::confirm)
                              .mismatch;
    if (!mismatch) continue;
    const auto at = [&](const char* name) {
      return test.tensors.at(name).tensor.value(mismatch->position);
    };
    return fmt::format("{} for {}, {}, {}", describe(outputs, *mismatch).summary, at("a"), at("b"),
                       at("c"));
  }
  return "";
}

TEST(Regrouping, AcceptsAFlushInAnotherGroupingOfAMaskedProduct) {
  for (const char* spec : {"y = where(g > 0, g / s, 0) * e",
                           "y = (where(g > 0, g / s, 0) - where(g > 0, 0, g / s)) * e"}) {
    EXPECT_EQ(verdict_on(spec,
                         {{"g", row_of({100})},
                          {"s", row_of({4})},
                          {"e", row_of({4.5e-38})},
                          {"y", row_of({0})}},
                         "standard"),
              "ok");
  }
}

TEST(Regrouping, AcceptsAQuotientByAProductWhoseTermsCancel) {
  EXPECT_EQ(objection("a / ((a - b) * (c - b))",
                      [](float a, float b, float c) { return a / ((a - b) * (c - b)); }),
            "");
}

TEST(Regrouping, GoesThroughAGather) {
  const float product = 0.375F * 1.1F;
  const Tensors tensors{{"a", row_of({1})},
                        {"b", row_of({1.1})},
                        {"i", row_of({0}, DType::i32)},
                        {"y", row_of({0.375F - product})}};
  EXPECT_EQ(verdict_on("y = gather(a - b, i) * 0.375", tensors), "ok");
}

TEST(Regrouping, AcceptsAFactorMovedThroughASelection) {
  EXPECT_EQ(objection("b * c * (clamp(a + 3, 0, 6) / 6)",
                      [](float a, float b, float c) {
                        return b * c * std::clamp(a / 6 + 0.5F, 0.0F, 1.0F);
                      }),
            "");
  EXPECT_EQ(objection("abs(a - b) / abs(c)",
                      [](float a, float b, float c) { return std::abs(a / c - b / c); }),
            "");
  EXPECT_EQ(objection("where(c > 0, a + b, a) / 3",
                      [](float a, float b, float c) { return c > 0 ? a / 3 + b / 3 : a / 3; }),
            "");
  EXPECT_NE(objection("abs(a - b) / abs(c)",
                      [](float a, float b, float c) { return std::abs(a / c - 1.0001F * b / c); }),
            "");
}

TEST(Regrouping, AcceptsAFormulaMultipliedOutOrFactored) {
  EXPECT_EQ(objection("a * (b + c)", [](float a, float b, float c) { return a * b + a * c; }), "");
  EXPECT_EQ(objection("a * b + a * c", [](float a, float b, float c) { return a * (b + c); }), "");
  EXPECT_EQ(objection("(a - b) / c", [](float a, float b, float c) { return a / c - b / c; }), "");
  EXPECT_EQ(objection("a / c + b / c", [](float a, float b, float c) { return (a + b) / c; }), "");
  EXPECT_EQ(objection("(a + b) * (a + c)",
                      [](float a, float b, float c) { return a * a + a * c + b * a + b * c; }),
            "");
  EXPECT_EQ(
      objection("a * b * (1 + c)", [](float a, float b, float c) { return a * b + a * b * c; }),
      "");
  EXPECT_EQ(
      objection("(1 - c) * a + c * b", [](float a, float b, float c) { return a + c * (b - a); }),
      "");
  EXPECT_EQ(objection("0.75 * a + 0.25 * b + c",
                      [](float a, float b, float c) { return a + 0.25F * (b - a) + c; }),
            "");
}

TEST(Regrouping, StillRejectsASmallErrorAndAnExpandedSquare) {
  EXPECT_NE(
      objection("a * (b + c)", [](float a, float b, float c) { return a * (b + c) * 1.000002F; }),
      "");
  EXPECT_NE(objection("d = a - b; y = d * d * c",
                      [](float a, float b, float c) { return (a * a - 2 * a * b + b * b) * c; }),
            "");
}

TEST(Regrouping, KeepsOneRightValueWhereEveryGroupingIsExact) {
  const Tensors given{{"a", row_of({3})}, {"b", row_of({5})}, {"c", row_of({-4})}};
  const auto verdict = [&](double y) {
    Tensors all = given;
    all["y"] = row_of({y});
    return verdict_on("y = a * (b + c)", all);
  };
  EXPECT_EQ(verdict(3), "ok");
  EXPECT_EQ(verdict(std::nextafter(3.0F, 4.0F)),
            "y[0] is 3.0000002, but must be 3 (1 of 1 elements wrong)");
}

// 4097.5 * 0.1 and 4097 * 0.1 each round by up to 2^-16, which is thousands of ULP of their
// difference.
TEST(Regrouping, MultipliesOutADifferenceButNotACentredValue) {
  const float g = 0.1F;
  const Tensor x = row_of({4097.5, 4097});
  const Tensor y = row_of({0, 4097.0F * g - 4097.5F * g});
  EXPECT_EQ(verdict_on("y = (x - m) * g",
                       {{"x", x}, {"m", row_of({4097.5})}, {"g", row_of({g})}, {"y", y}}),
            "ok");
  EXPECT_NE(verdict_on("y = (x - max(x)) * g", {{"x", x}, {"g", row_of({g})}, {"y", y}}), "ok");
}

TEST(Regrouping, AcceptsAMatmulAppliedToEachTermOfItsOperand) {
  const float c = 0.1F;
  const auto one = [](double value) { return make_tensor({1, 1}, {value}); };
  Tensors given{
      {"a", one(4097.5)}, {"b", one(-4097)}, {"c", one(c)}, {"y", one(4097.5F * c - 4097.0F * c)}};
  EXPECT_EQ(verdict_on("y = (a + b) @ c", given), "ok");
  given["y"] = one(0.051);
  EXPECT_NE(verdict_on("y = (a + b) @ c", given), "ok");
}

}  // namespace
}  // namespace kerncheck
