#include "reports/matrix.hpp"

#include "reports/terminal.hpp"
#include "tests/support/results.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

SuiteCell meeting(const std::string& contract) { return {1, contract, "", ""}; }
SuiteCell skipped_for(const std::string& reason) { return {0, "", "", reason}; }

TEST(Matrix, NamesACellByItsContractOrElseItsFinding) {
  EXPECT_EQ(outcome_of(meeting("exact")), "exact");
  EXPECT_EQ(outcome_of(skipped_for("no strides")), "skipped");
  EXPECT_EQ(outcome_of({1, "fast", "wrong-value:y", ""}), "fast");
  EXPECT_EQ(outcome_of({1, "none", "race:k.cu:3", ""}), "race");
}

TEST(Matrix, ShowsTheWorstOutcomeOfEachOpAndDtype) {
  TargetResult result = search_with();
  result.coverage.suite = {{"add/f16/dense/aligned/normal", meeting("storage")},
                           {"add/f16/dense/aligned/ramp", meeting("fast")},
                           {"add/f32/dense/aligned/normal", meeting("exact")},
                           {"add/f32/vast/aligned/normal", skipped_for("no strides")},
                           {"exp/f32/dense/aligned/normal", meeting("storage")},
                           {"exp/f32/dense/shifted/normal", {1, "none", "race:k.cu:3", ""}}};
  EXPECT_THAT(format_result(result),
              testing::EndsWith(R"(  suite  6 names: 1 exact, 1 fast, 2 storage, 1 race, 1 skipped
  skip   1: no strides
  op   f16      f32
  add  storage  exact
  exp           race
)"));
}

TEST(Matrix, OfOneOpAndDtypeIsByLayoutAndStart) {
  const Table table = worst_outcomes({{"add/f32/dense/aligned/normal", meeting("exact")},
                                      {"add/f32/dense/shifted/normal", meeting("standard")},
                                      {"add/f32/vast/aligned/normal", skipped_for("no strides")}});
  EXPECT_THAT(table.head, ElementsAre("layout", "aligned", "shifted"));
  EXPECT_THAT(table.rows, ElementsAre(ElementsAre("dense", "exact", "standard"),
                                      ElementsAre("vast", "skipped", "")));
}

TEST(Matrix, CountsEverySkippedCellThoughItShowsFewReasons) {
  Suite suite{{"add/f32/dense/aligned/again", skipped_for("reason 8")}};
  for (int i = 0; i < 9; ++i)
    suite[fmt::format("add/f32/dense/aligned/{}", i)] = skipped_for(fmt::format("reason {}", i));
  Fields fields;
  add_suite_counts(fields, suite);
  ASSERT_EQ(fields.size(), 8);
  EXPECT_THAT(fields[0], FieldsAre("suite", "10 names: 10 skipped"));
  EXPECT_THAT(fields[1], FieldsAre("skip", "2: reason 8"));
  EXPECT_THAT(fields[7], FieldsAre("skip", "3: other reasons"));
}

TEST(Matrix, OfTagsHasAVerdictForEachOpAndTag) {
  TargetResult result = search_with();
  EXPECT_THAT(tag_table(result).rows, testing::IsEmpty());
  GraphCoverage& graphs = result.graphs.emplace();
  graphs.tags = {"range", "weight"};
  graphs.table["exp"]["range"] = {3, 0, {"exp"}, {"exp"}};
  graphs.table["tile"] = {{"range", {3, 1, {}, {}}}, {"weight", {3, 0, {"tile"}, {}}}};
  const Table table = tag_table(result);
  EXPECT_THAT(table.head, ElementsAre("op", "range", "weight"));
  EXPECT_THAT(table.rows, ElementsAre(ElementsAre("exp", "untrue", "not tried"),
                                      ElementsAre("tile", "kept", "lost")));
}

}  // namespace
}  // namespace kerncheck
