#include "generators/slice_starts.hpp"

#include <gtest/gtest.h>

#include <set>

namespace kerncheck {
namespace {

constexpr int64_t kSteps = 12;
using Start = std::array<int64_t, 2>;

// Slices of 2 by 8 in a tensor of 14 by 60, over a grid of 3 by 4.
std::vector<Start> draw(Edges edges, Visits visits, Random& random,
                        std::set<std::string_view>& patterns) {
  Tensor table = Tensor::zeros(DType::i32, {3, 4, 2});
  Attributes attributes;
  attributes.values["size"] = {2, 8};
  patterns.insert(draw_slice_starts(
      {Slicing({14, 60}, table.shape, attributes), {1, 4}, edges, visits}, table, random));
  std::vector<Start> starts(kSteps);
  for (int64_t i = 0; i < 2 * kSteps; ++i)
    starts[i / 2][i % 2] = static_cast<int64_t>(table.value(i));
  return starts;
}

TEST(SliceStarts, ReachEveryEdgeThatIsAllowedAndNoOther) {
  const std::map<Edges, std::array<int64_t, 4>> limits{{Edges::inside, {0, 12, 0, 52}},
                                                       {Edges::end, {0, 13, 0, 56}},
                                                       {Edges::both, {-1, 13, -4, 56}}};
  Random random(1);
  std::set<std::string_view> patterns;
  for (const auto& [edges, wanted] : limits) {
    std::set<int64_t> rows;
    std::set<int64_t> columns;
    for (int trial = 0; trial < 300; ++trial) {
      for (const auto& [row, column] : draw(edges, Visits::any, random, patterns)) {
        rows.insert(row);
        columns.insert(column);
        EXPECT_EQ(column % 4, 0);
      }
    }
    EXPECT_EQ((std::array{*rows.begin(), *rows.rbegin(), *columns.begin(), *columns.rbegin()}),
              wanted);
  }
  EXPECT_EQ(patterns.size(), all_slice_start_patterns().size());
}

TEST(SliceStarts, OverlapOnlyAsTheirVisitsAllow) {
  const auto overlaps = [](Visits visits) {
    Random random(1);
    std::set<std::string_view> patterns;
    std::set<std::string> kinds;
    for (int trial = 0; trial < 300; ++trial) {
      const std::vector<Start> starts = draw(Edges::end, visits, random, patterns);
      for (int64_t i = 0; i < kSteps; ++i) {
        bool is_run = true;
        for (int64_t j = i + 1; j < kSteps; ++j) {
          is_run &= starts[j] == starts[i];
          if (std::abs(starts[i][0] - starts[j][0]) < 2 &&
              std::abs(starts[i][1] - starts[j][1]) < 8)
            kinds.insert(is_run ? "run" : "other");
        }
      }
    }
    return kinds;
  };
  using Kinds = std::set<std::string>;
  EXPECT_EQ(overlaps(Visits::once), Kinds{});
  EXPECT_EQ(overlaps(Visits::runs), Kinds{"run"});
  EXPECT_EQ(overlaps(Visits::any), (Kinds{"run", "other"}));
}

}  // namespace
}  // namespace kerncheck
