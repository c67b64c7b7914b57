#include "runs/out_folder.hpp"

#include "core/results/codec.hpp"
#include "reports/json_report.hpp"
#include "runs/saved_findings.hpp"
#include "runs/shards.hpp"
#include "tests/support/results.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class OutFolders : public InScratchFolder {
 protected:
  // The size of the case in the finding's file.
  [[nodiscard]] int64_t saved_size() const { return load_finding(folder / file).test.dims.at("n"); }

  Finding shrunk = finding_at(kinds::kRace, 3, 1), unshrunk = finding_at(kinds::kRace, 3, 40);
  std::string file = finding_path(shrunk);
};

TEST_F(OutFolders, ReceiveEveryReportAndEachFinding) {
  OutFolder(folder).write(run_of({search_with({shrunk})}));
  for (const char* name : {"junit.xml", "summary.md", "index.html"})
    EXPECT_THAT(read(name), testing::HasSubstr("race: it went wrong")) << name;
  EXPECT_TRUE(load_report(folder).targets.at(0).findings.at(0).test == shrunk.test);
}

TEST_F(OutFolders, ReplaceASightingByItsShrunkFinding) {
  OutFolder out(folder);
  out.save_sighting(unshrunk);
  EXPECT_EQ(saved_size(), 40);
  EXPECT_TRUE(out.wants_checkpoint());
  out.save(shrunk);
  EXPECT_EQ(saved_size(), 1);
}

TEST_F(OutFolders, NeverSpoilOrRemoveAFindingOfAnEarlierRun) {
  OutFolder(folder).save(shrunk);
  OutFolder out(folder);
  out.save_sighting(unshrunk);
  out.withdraw(unshrunk);
  out.write(run_of({search_with()}));
  EXPECT_EQ(saved_size(), 1);
}

TEST_F(OutFolders, RemoveAWithdrawnFindingOnlyOnceNoReportNamesIt) {
  OutFolder out(folder);
  out.checkpoint(run_of({search_with({shrunk})}));
  out.withdraw(shrunk);
  EXPECT_TRUE(has(file));
  out.checkpoint(run_of({search_with({shrunk})}));
  EXPECT_TRUE(has(file));
  out.withdraw(shrunk);
  out.checkpoint(run_of({search_with()}));
  EXPECT_FALSE(has(file));
}

TEST_F(OutFolders, ThatCannotBeWrittenFailAtTheStartOrOnlyAtTheEnd) {
  write("file", "");
  EXPECT_THAT([&] { OutFolder never(folder / "file/out"); }, IsRefusedFor("cannot write"));
  OutFolder out(folder / "out");
  remove(folder / "out");
  write("out", "");
  const RunResult run = run_of({search_with({shrunk})});
  EXPECT_NO_THROW(out.save(shrunk));
  EXPECT_NO_THROW(out.checkpoint(run));
  EXPECT_THAT([&] { out.write(run); }, IsRefusedFor("cannot write"));
}

TEST_F(OutFolders, ClearOnlyTheOldDraftsOfKilledRuns) {
  const std::string ending(kDraftEnding);
  const auto long_ago = std::chrono::file_clock::now() - std::chrono::hours(1);
  for (const std::string& name : {"findings/.old" + ending, std::string("notes.txt")}) {
    write(name, "");
    last_write_time(folder / name, long_ago);
  }
  write(".recent" + ending, "");
  const OutFolder out(folder);
  EXPECT_FALSE(has("findings/.old" + ending));
  EXPECT_TRUE(has(".recent" + ending));
  EXPECT_TRUE(has("notes.txt"));
}

TEST_F(OutFolders, KeepTheFindingsOfAbandonedShardsAndAllThatIsNoShard) {
  const Finding crash = finding_at(kinds::kCrash, 7);
  OutFolder(folder).save(shrunk);
  OutFolder(folder / "shards/1-of-2").write(run_of({search_with({unshrunk, crash})}));
  write("shards/mine/notes.txt", "");
  salvage_shards(folder);
  EXPECT_EQ(saved_size(), 1);
  EXPECT_TRUE(has(finding_path(crash)));
  EXPECT_FALSE(has("shards/1-of-2"));
  EXPECT_TRUE(has("shards/mine/notes.txt"));
}

using SavedFindings = InScratchFolder;

TEST_F(SavedFindings, AreThoseOfOneTargetAtAnyDepth) {
  Finding foreign = finding_at(kinds::kCrash, 1);
  foreign.target_name = "other";
  save_finding(foreign, folder / "a.json");
  save_finding(finding_at(kinds::kRace, 2), folder / "b.json");
  OutFolder(folder / "deep/out").write(run_of({search_with({finding_at(kinds::kRace, 3)})}));
  EXPECT_THAT(signatures_of(saved_findings(folder, "scale")),
              ElementsAre("race:k.cu:2", "race:k.cu:3"));
  EXPECT_THAT(saved_findings(folder / "absent", "scale"), IsEmpty());
}

TEST_F(SavedFindings, ThatAreDamagedAreNamed) {
  write("broken.json", "{");
  EXPECT_THAT([&] { return saved_findings(folder, "scale"); },
              IsRefusedFor("broken.json is not a readable finding"));
}

TEST(BundledTargets, AreTheCorrectExamplesAndHaveACorpus) {
  const auto kernels = std::filesystem::canonical(SOURCE_DIR "/kernels");
  EXPECT_THAT(bundled_targets(), testing::Contains(kernels / "axpy.toml"));
  for (const std::filesystem::path& file : bundled_targets())
    EXPECT_EQ(file.parent_path(), kernels);
  EXPECT_EQ(saved_findings(bundled_corpus(), "axpy").at(0).defect.kind, kinds::kMisaligned);
}

}  // namespace
}  // namespace kerncheck
