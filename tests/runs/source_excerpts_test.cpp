#include "runs/source_excerpts.hpp"

#include "tests/support/results.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;
using testing::Key;

class SourceExcerpts : public InScratchFolder {
 protected:
  [[nodiscard]] Finding race_at(int line) const {
    Finding finding = finding_at(kinds::kRace, line);
    finding.defect.site.file = folder / "k.cu";
    return finding;
  }
  [[nodiscard]] std::string anchor(const std::string& source, int line) const {
    write("k.cu", source);
    return anchors_of(race_at(line)).at(0);
  }
};

TEST_F(SourceExcerpts, AnAnchorOutlastsEditsElsewhereButNotToItsLine) {
  const std::string before = anchor("load();\ny = x;\n", 2);
  EXPECT_THAT(before, testing::MatchesRegex("race:k\\.cu:#[0-9a-f]{8}"));
  EXPECT_EQ(anchor("// New.\nfetch();\n\t y=x;\r\nmore();", 3), before);
  EXPECT_EQ(anchor("\xef\xbb\xbfy = x;", 1), before);
  EXPECT_NE(anchor("load();\ny = z;\n", 2), before);
}

TEST_F(SourceExcerpts, TwoLinesOfEqualTextHaveDifferentAnchors) {
  EXPECT_NE(anchor("sync();\nsync();", 1), anchor("sync();\nsync();", 2));
}

TEST_F(SourceExcerpts, ASignatureWithNoReadableLineIsItsOwnAnchor) {
  EXPECT_THAT(anchors_of(race_at(2)), ElementsAre("race:k.cu:2"));
  EXPECT_EQ(anchor("one line", 2), "race:k.cu:2");
  Finding wrong = race_at(1);
  wrong.defect.kind = kinds::kWrongValue;
  EXPECT_THAT(anchors_of(wrong), ElementsAre("wrong-value:y"));
}

TEST_F(SourceExcerpts, ARaceIsAnchoredAtItsSymptomsAndBothAccesses) {
  const std::string source = "store();\nload();\n";
  Finding race = race_at(1);
  race.defect.other = race_at(2).defect.site;
  race.also_seen_as = {"wrong-value:y", "race:k.cu:2"};
  const std::string store = anchor(source, 1), load = anchor(source, 2);
  EXPECT_THAT(anchors_of(race), ElementsAre(store, "wrong-value:y", load));
}

TEST_F(SourceExcerpts, AResultQuotesThreeLinesAroundItsCodeAndFindings) {
  std::string source = std::string(1000, 'x') + '\n';
  for (int number = 2; number <= 20; ++number) source += fmt::format("line {}\r\n", number);
  write("k.cu", source);
  TargetResult result = search_with({race_at(19)});
  result.coverage.lines[folder / "k.cu"][2] = false;
  result.coverage.lines[folder / "absent.cu"][2] = true;
  quote_sources(result);
  ASSERT_EQ(result.source_text.size(), 1);
  const auto& lines = result.source_text.at(folder / "k.cu");
  ASSERT_THAT(lines, ElementsAre(Key(1), Key(2), Key(3), Key(4), Key(5), Key(16), Key(17), Key(18),
                                 Key(19), Key(20)));
  EXPECT_EQ(lines.at(1), std::string(400, 'x'));
  EXPECT_EQ(lines.at(19), "line 19");
}

}  // namespace
}  // namespace kerncheck
