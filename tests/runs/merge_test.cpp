#include "runs/merge.hpp"

#include <algorithm>
#include <numeric>

#include "reports/json_report.hpp"
#include "tests/support/results.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

TargetResult shard_of(int64_t index, int64_t count, std::vector<Finding> findings = {}) {
  TargetResult result = search_with(std::move(findings));
  result.parts = {ShardRun{1, {index, count}}};
  return result;
}

// Merges a run for each result.
RunResult merged(const std::vector<TargetResult>& results) {
  std::vector<RunResult> runs;
  runs.reserve(results.size());
  for (const TargetResult& result : results) runs.push_back(run_of({result}));
  return merge(std::move(runs));
}

void expect_one_merge_in_any_order(const std::vector<TargetResult>& results) {
  const std::string first = format_json(merged(results));
  std::vector<size_t> order(results.size());
  std::iota(order.begin(), order.end(), 0);
  while (std::ranges::next_permutation(order).found) {
    std::vector<TargetResult> shuffled;
    shuffled.reserve(order.size());
    for (const size_t index : order) shuffled.push_back(results[index]);
    ASSERT_EQ(format_json(merged(shuffled)), first) << testing::PrintToString(order);
  }
}

TEST(Merging, AddsUpShardsAndKeepsTheSmallestCaseOfEachFinding) {
  TargetResult a = shard_of(0, 2, {finding_at(kinds::kMisaligned, 3, 9)});
  TargetResult b =
      shard_of(1, 2, {finding_at(kinds::kMisaligned, 3, 4), finding_at(kinds::kCrash, 7, 5)});
  a.coverage.dims["n"] = {1, 20};
  b.coverage.dims["n"] = {4, 50};
  a.coverage.lines["k.cu"] = {{3, true}, {4, false}, {5, false}};
  b.coverage.lines["k.cu"] = {{3, false}, {4, true}, {5, false}};
  const RunResult run = merged({a, b});
  ASSERT_EQ(run.targets.size(), 1);
  const TargetResult& sum = run.targets[0];
  EXPECT_EQ(sum.coverage.cases, 200);
  EXPECT_EQ(sum.seconds, 4);
  EXPECT_THAT(sum.coverage.dims.at("n"), FieldsAre(1, 50));
  EXPECT_EQ(sum.coverage.lines, (SourceLines{{"k.cu", {{3, true}, {4, true}, {5, false}}}}));
  ASSERT_THAT(signatures_of(sum.findings), ElementsAre("misaligned:k.cu:3", "crash:k.cu:7"));
  EXPECT_EQ(sum.findings[0].test.dims.at("n"), 4);
}

TEST(Merging, DoesNotDependOnTheOrderOfShards) {
  std::vector<TargetResult> shards;
  for (int index = 0; index < 4; ++index) {
    TargetResult& shard = shards.emplace_back(shard_of(
        index, 4, {finding_at(kinds::kMisaligned, 3, 9 - index), finding_at(kinds::kRace, index)}));
    shard.notes = {"note " + std::to_string(index)};
    shard.versions["nvcc"] = std::to_string(index % 2);
    shard.seconds = 0.1 * index;
  }
  expect_one_merge_in_any_order(shards);
}

TEST(Merging, DoesNotDependOnTheOrderOfRunsThatStayApart) {
  std::vector<TargetResult> runs(4, search_with({finding_at(kinds::kRace, 3)}));
  runs[0].only = {"*/normal"};
  runs[1].only = {"*/ramp"};
  runs[2].device.description = "another executor";
  expect_one_merge_in_any_order(runs);
}

TEST(Merging, CountsARepeatedRunOnceAndTakesItsFullerReport) {
  TargetResult checkpoint = search_with();
  checkpoint.is_unfinished = true;
  checkpoint.coverage.cases = 30;
  const TargetResult sum = merged({checkpoint, search_with(), search_with()}).targets.at(0);
  EXPECT_EQ(sum.coverage.cases, 100);
  EXPECT_EQ(sum.verdict(), Verdict::pass);
}

TEST(Merging, IsNoPassWithoutEveryShard) {
  const RunResult run = merged({shard_of(0, 3), shard_of(2, 3)});
  EXPECT_EQ(run.verdict(), Verdict::inconclusive);
  EXPECT_THAT(run.targets.at(0).reasons(), ElementsAre("no report came from shard 1/3"));
  EXPECT_EQ(merged({shard_of(0, 3), shard_of(1, 3), shard_of(2, 3)}).verdict(), Verdict::pass);
  EXPECT_EQ(merged({}).verdict(), Verdict::inconclusive);
}

TEST(Merging, KeepsTheDoubtOfAShardThatCouldNotOpenItsTarget) {
  TargetResult unopened;
  unopened.name = "scale";
  unopened.parts = {ShardRun{1, {1, 2}}};
  unopened.doubts = {"nvcc is missing"};
  const RunResult run = merged({unopened, shard_of(0, 2)});
  ASSERT_EQ(run.targets.size(), 1);
  EXPECT_THAT(run.targets[0].reasons(), ElementsAre("nvcc is missing"));
}

TEST(Merging, KeepsOtherCodeApartAndGivesItsFindingsOtherFiles) {
  std::vector<TargetResult> runs(2, search_with({finding_at(kinds::kRace, 3)}));
  runs[1].fingerprint = "edited";
  const RunResult run = merged(runs);
  ASSERT_EQ(run.targets.size(), 2);
  const std::filesystem::path name = run.targets[0].findings.at(0).file_name();
  EXPECT_EQ(run.targets[1].findings.at(0).file_name(), name.stem().string() + "-2.json");
}

TEST(Merging, HasASeedOnlyIfAllRunsShareIt) {
  RunResult other{2, {search_with()}};
  other.targets[0].parts = {ShardRun{2, {}}};
  EXPECT_EQ(merged({shard_of(0, 2), shard_of(1, 2)}).seed, 1);
  const RunResult run = merge({run_of({search_with()}), other});
  EXPECT_EQ(run.seed, std::nullopt);
  EXPECT_EQ(run.targets.at(0).coverage.cases, 200);
}

TEST(Merging, ReportsAnAccessOutOfBoundsAboveItsSymptom) {
  TargetResult result = search_with({finding_at(kinds::kUninitializedRead, 3, 1)});
  combine(result, search_with({finding_at(kinds::kOutOfBounds, 3, 9)}));
  ASSERT_THAT(signatures_of(result.findings), ElementsAre("out-of-bounds:k.cu:3"));
  EXPECT_THAT(result.findings[0].also_seen_as, ElementsAre("uninitialized-read:k.cu:3"));
  EXPECT_EQ(result.coverage.cases, 200);
}

TEST(Merging, CallsAFindingKnownOnlyIfEveryRunDid) {
  TargetResult accepted = shard_of(0, 2, {finding_at(kinds::kRace, 3, 1)});
  accepted.findings[0].in_report.known = "benign";
  EXPECT_EQ(merged({accepted, shard_of(1, 2)}).verdict(), Verdict::pass);
  EXPECT_EQ(merged({accepted, shard_of(1, 2, {finding_at(kinds::kRace, 3)})}).verdict(),
            Verdict::fail);
}

TEST(Merging, CallsAnEntryFixedIfOneRunDidAndNoneFoundIt) {
  TargetResult a = shard_of(0, 2), b = shard_of(1, 2);
  a.absent = {{"race:k.cu:3", "benign", false}};
  b.absent = {{"race:k.cu:3", "benign", true}};
  EXPECT_THAT(merged({a, b}).targets.at(0).absent,
              ElementsAre(FieldsAre("race:k.cu:3", "benign", true)));
  EXPECT_THAT(merged({shard_of(0, 2, {finding_at(kinds::kRace, 3)}), b}).targets.at(0).absent,
              IsEmpty());
}

using FindingReports = InScratchFolder;

TEST_F(FindingReports, TakesEveryFolderOnceButNoShardOfAJob) {
  for (const std::string name : {"all/a", "all/a/inner", "all/a/shards/0-of-2", "linked"})
    write(name + "/report.json", "");
  create_directory_symlink(folder / "linked", folder / "all/link");
  create_directory_symlink(folder / "all", folder / "all/a/loop");
  EXPECT_THAT(find_reports(folder / "all"),
              ElementsAre(folder / "all/a", folder / "all/a/inner", folder / "all/link"));
}

}  // namespace
}  // namespace kerncheck
