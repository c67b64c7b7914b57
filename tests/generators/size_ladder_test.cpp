#include "generators/size_ladder.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/domains.hpp"

namespace kerncheck {
namespace {

TEST(SizeLadder, TakesEachRaggedSizeTogetherAndAloneInItsFirstPass) {
  const Domain domain =
      make_domain("y = x", {{"m", 40}, {"n", 256}}, {{"x", "[m, n]"}, {"y", "[m, n]"}});
  const CaseGenerator generator(domain, [](const Case&) { return std::nullopt; });
  SizeLadder ladder(domain, generator, {}, 1);
  std::vector<std::string> together, alone;
  for (int rung = 0; rung < 15; ++rung) {
    Choices choices(ladder.next());
    const Case test = generator.draw(choices);
    const int64_t m = test.dims.at("m"), n = test.dims.at("n");
    if (test.regime() == "normal") together.push_back(describe(test.dims));
    if (test.regime() == "zero-sum" && m <= 4) alone.push_back(std::to_string(n));
  }
  EXPECT_THAT(together, testing::ElementsAre("m=9, n=9", "m=17, n=17", "m=33, n=33", "m=40, n=65",
                                             "m=40, n=129", "m=40, n=256"));
  EXPECT_THAT(alone, testing::UnorderedElementsAre("9", "17", "33", "65", "129"));
}

TEST(SizeLadder, IsEmptyWhereRandomDrawsCoverEverySize) {
  const Domain domain = make_domain("y = x", {{"n", 8}}, {{"x", "[n]"}, {"y", "[n]"}});
  const CaseGenerator generator(domain, [](const Case&) { return std::nullopt; });
  EXPECT_TRUE(SizeLadder(domain, generator, {}, 1).empty());
}

}  // namespace
}  // namespace kerncheck
