#include <gmock/gmock.h>

#include <ranges>

#include "tests/support/judging.hpp"

namespace kerncheck {
namespace {

using Row = std::vector<double>;
using testing::HasSubstr;

TEST(Slices, EachProfileStoresItsOwnVisitOfARepeatedStart) {
  const std::map<std::string, Row> stored{
      {"sequential", {3, 6}}, {"pallas-gpu", {1, 6}}, {"pallas-gpu-specialized", {1, 4}}};
  for (const auto& profile : std::views::keys(stored)) {
    for (const auto& [other, y] : stored) {
      const std::string verdict =
          verdict_on("y = write_slices(before, at, x, size=[1], profile='" + profile + "')",
                     {{"before", row_of({0, 0})},
                      {"at", row_of({0, 0, 0, 1, 1, 1}, DType::i32)},
                      {"x", make_tensor({6, 1}, {1, 2, 3, 4, 5, 6})},
                      {"y", row_of(y)}});
      EXPECT_EQ(verdict == "ok", profile == other) << profile << " on " << other;
    }
  }
}

TEST(Slices, AStoreIsCutToItsSizeAndToTheTensor) {
  const auto verdict = [](const Row& y) {
    return verdict_on("y = write_slices(before, at, x, size=[3])",
                      {{"before", row_of({9, 9, 9, 9, 9})},
                       {"at", make_tensor({3, 2}, {-1, 3, 1, 1, 4, 3}, DType::i32)},
                       {"x", make_tensor({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 0})},
                       {"y", row_of(y)}});
  };
  EXPECT_EQ(verdict({2, 4, 9, 9, 7}), "ok");
  EXPECT_THAT(verdict({2, 4, 5, 9, 7}), HasSubstr("y[2] is 5, but must be 9"));
}

TEST(Slices, PaddingIsFreeUnlessItIsGiven) {
  const auto verdict = [](const std::string& fill, const Row& y) {
    return verdict_on("y = read_slices(x, at, " + fill + "size=[2])",
                      {{"x", row_of({1, 2, 3})},
                       {"at", row_of({2, 0}, DType::i32)},
                       {"y", make_tensor({2, 2}, y)}});
  };
  EXPECT_EQ(verdict("", {3, 77, 1, 2}), "ok");
  EXPECT_EQ(verdict("0, ", {3, 0, 1, 2}), "ok");
  EXPECT_THAT(verdict("0, ", {3, 77, 1, 2}), HasSubstr("y[0, 1] is 77"));
  EXPECT_THAT(verdict("", {2, 3, 1, 2}), HasSubstr("y[0, 0] is 2"));
}

}  // namespace
}  // namespace kerncheck
