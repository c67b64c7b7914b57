#include <gtest/gtest.h>

#include <filesystem>
#include <kerncheck/kerncheck.hpp>

TEST(Fuzz, PassesACorrectKernel) {
  const kerncheck::Report report = kerncheck::fuzz("axpy.toml");
  EXPECT_TRUE(report) << report;
  EXPECT_EQ(report.cases, 2000);
}

TEST(Conform, FindsAFault) {
  const kerncheck::Report report = kerncheck::conform("add_bias.toml", {"--device", "cpu"});
  EXPECT_FALSE(report);
  ASSERT_EQ(report.findings.size(), 1U) << report;
  EXPECT_EQ(report.findings[0].kind, "misaligned");
  EXPECT_TRUE(std::filesystem::exists(report.findings[0].file));
  EXPECT_THROW(kerncheck::conform("absent.toml"), std::invalid_argument);
}

TEST(Judge, NeedsNoTolerance) {
  const std::vector<float> x{1, 2, 4};
  const auto judge = [&](const char* spec, float y) {
    return kerncheck::judge(spec, {{"x", {"f32", {3}, x.data()}}}, {{"y", {"f32", {}, &y}}});
  };
  EXPECT_TRUE(judge("y = sum(x) / 3", 7.0F / 3));
  EXPECT_EQ(judge("y = sum(x) / 3", 2.3333F).verdict, "fail");
  EXPECT_THROW(judge("y = add_up(x)", 7), std::invalid_argument);
}
