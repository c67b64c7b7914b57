#include <array>

#include "core/results/codec.hpp"
#include "reports/json_report.hpp"
#include "tests/support/results.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class JsonReports : public InScratchFolder {
 protected:
  void save(const RunResult& run) const {
    for (const TargetResult& target : run.targets) {
      for (const Finding& finding : target.findings)
        save_finding(finding, folder / finding_path(finding));
    }
    write("report.json", format_json(run));
  }
  // Expects the report to be written again byte for byte, and returns the target as it was read.
  [[nodiscard]] TargetResult round_trip(TargetResult target) const {
    target.versions["kerncheck"] = KERNCHECK_VERSION;
    save({UINT64_MAX, {target}});
    const RunResult loaded = load_report(folder);
    EXPECT_EQ(loaded.seed, UINT64_MAX);
    EXPECT_EQ(format_json(loaded), read("report.json"));
    return loaded.targets.at(0);
  }
};

TEST_F(JsonReports, KeepFindingsAndWhatTheBaselineSaid) {
  Finding race = finding_at(kinds::kRace, 3);
  race.defect.other = {"k.cu", 8, "thread 1"};
  race.test.schedule = UINT64_MAX;
  race.in_report = {"own-name.json", "kerncheck repro x", {"race:k.cu:#aa"}, "benign"};
  TargetResult target = search_with({race, finding_at(kinds::kWrongValue, 5)});
  target.absent = {{"crash", "mended", true}, {"hang", "rare", false}};
  const TargetResult loaded = round_trip(target);
  ASSERT_THAT(signatures_of(loaded.findings), ElementsAre("race:k.cu:3", "wrong-value:y"));
  EXPECT_TRUE(loaded.findings[0].test == race.test);
  EXPECT_THAT(loaded.findings[0].defect.other,
              FieldsAre("k.cu", 8, "thread 1", testing::IsEmpty()));
  EXPECT_THAT(loaded.findings[0].in_report, FieldsAre("own-name.json", "kerncheck repro x",
                                                      ElementsAre("race:k.cu:#aa"), "benign"));
  EXPECT_EQ(loaded.new_findings(), 1);
  EXPECT_THAT(loaded.absent,
              ElementsAre(FieldsAre("crash", "mended", true), FieldsAre("hang", "rare", false)));
}

TEST_F(JsonReports, KeepWhatASearchCovered) {
  TargetResult target = search_with();
  OutputStats& y = target.coverage.outputs["y"] = {400, 10, 300, 20, "interval"};
  UlpStats& normal = y.regimes["normal"] = {{}, 3, 3.5, -2.5, 100, 1, "y[1]"};
  for (const double error : {0.0, 0.0, 0.5, 3.0}) normal.errors.add(error);
  y.widths.add(8);
  target.coverage.dims["n"] = {1, int64_t{1} << 40};
  target.coverage.lines["k.cu"] = {{3, true}, {4, false}};
  target.coverage.suite["add/f32/dense/aligned/normal"] = {4, "exact", "", ""};
  target.coverage.cleared = {{"crash", true}};
  target.source_text["k.cu"] = {{3, "a"}, {12, "b"}};
  const TargetResult loaded = round_trip(target);
  const UlpStats ulp = loaded.coverage.outputs.at("y").ulp();
  EXPECT_EQ(ulp.errors.bins, normal.errors.bins);
  EXPECT_EQ(ulp.mean(), 0.875);
  EXPECT_DOUBLE_EQ(ulp.sqnr(), 20);
  EXPECT_EQ(loaded.max_ulp(), 3);
  EXPECT_THAT(loaded.coverage.dims.at("n"), FieldsAre(1, int64_t{1} << 40));
  EXPECT_EQ(loaded.coverage.lines, target.coverage.lines);
  EXPECT_EQ(loaded.coverage.cleared, target.coverage.cleared);
  EXPECT_EQ(loaded.source_text, target.source_text);
  EXPECT_EQ(loaded.verdict(), Verdict::pass);
}

TEST_F(JsonReports, KeepWhatASearchOfGraphsCovered) {
  TargetResult target = search_with();
  GraphCoverage& graphs = target.graphs.emplace();
  graphs.graphs = 50;
  graphs.refused = {{"no kernel", 2}};
  graphs.ops = {{"tile", 7}};
  graphs.spellings = {"tile"};
  graphs.tags = {"range"};
  graphs.table["tile"]["range"] = {5, 1, {"broadcast"}, {}};
  const GraphCoverage loaded = round_trip(target).graphs.value_or(GraphCoverage{});
  EXPECT_EQ(loaded.graphs, 50);
  EXPECT_EQ(loaded.refused, graphs.refused);
  EXPECT_THAT(loaded.table.at("tile").at("range").lost, ElementsAre("broadcast"));
}

// Otherwise a merge that brings the missing shard would still say that the shard is missing.
TEST_F(JsonReports, DoNotStoreAReasonThatFollowsFromTheCoverage) {
  TargetResult target = search_with();
  target.parts = {ShardRun{1, {1, 2}}};
  target.is_merged = true;
  target.doubts = {"an instruction is unsupported"};
  const TargetResult loaded = round_trip(target);
  EXPECT_EQ(loaded.doubts, target.doubts);
  EXPECT_THAT(loaded.reasons(), ElementsAre(target.doubts[0], HasSubstr("from shard 0/2")));
}

TEST_F(JsonReports, ReplaceBytesThatAreNotUtf8) {
  TargetResult target = search_with();
  target.notes = {"a\xff\"\n"};
  EXPECT_THAT(round_trip(target).notes, ElementsAre("a\xef\xbf\xbd\"\n"));
}

TEST_F(JsonReports, ThatAreDamagedAreRefusedWithTheCause) {
  const Finding finding = finding_at(kinds::kRace, 3);
  save(run_of({search_with({finding})}));
  const std::string good = read("report.json");
  const auto load = [&] { return load_report(folder); };
  const std::vector<std::array<std::string, 3>> edits{
      {R"("format": 1)", R"("format": 2)", "it has format 2, and this kerncheck reads format 1"},
      {R"("cases": 100)", R"("cases": 1.5)", "1.5 is not a whole number"},
      {R"("shard": 0)", R"("shard": 1)", "is no run"},
      {R"("engine")", R"("motor")", "'engine' not found"},
      {finding.file_name(), "gone.json", "findings/gone.json"}};
  for (const auto& [from, to, cause] : edits) {
    write("report.json", std::string(good).replace(good.find(from), from.size(), to));
    EXPECT_THAT(load, IsRefusedFor(cause));
  }
  write("report.json", good.substr(0, good.size() / 2));
  EXPECT_THAT(load, IsRefusedFor("report.json is not a readable report"));
}

}  // namespace
}  // namespace kerncheck
