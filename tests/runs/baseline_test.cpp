#include "runs/baseline.hpp"

#include "core/graphs/culprit.hpp"
#include "core/results/codec.hpp"
#include "tests/support/results.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string known(const std::string& signature, const std::string& more = "") {
  return "[[known]]\ntarget = 'scale'\nsignature = '" + signature + "'\n" + more;
}

// A search in which the saved case of race:k.cu:3 has passed.
TargetResult after_a_fix(std::vector<Finding> findings = {}) {
  TargetResult result = search_with(std::move(findings));
  result.coverage.replayed[case_key(finding_at(kinds::kRace, 3))] = true;
  return result;
}

class Baselines : public InScratchFolder {
 protected:
  [[nodiscard]] Baseline open() const { return {folder / "known.toml", false}; }
  [[nodiscard]] Baseline holding(const std::string& text) const {
    write("known.toml", text);
    return open();
  }
  // Whether a run with this result calls the baseline's one entry fixed.
  [[nodiscard]] bool is_fixed(TargetResult result) const {
    open().apply(result);
    return result.absent.at(0).is_fixed;
  }
  // Applies and updates the baseline as a command does, and returns the line that it prints.
  [[nodiscard]] std::string update(TargetResult result, const std::string& reason = "later") const {
    Baseline baseline(folder / "known.toml", true);
    baseline.apply(result);
    return baseline.update(run_of({result}), reason);
  }
};

TEST_F(Baselines, MatchByTargetAndByAnySymptom) {
  const Baseline baseline = holding(known("race:k.cu:3"));
  Finding finding = finding_at(kinds::kRace, 4);
  EXPECT_FALSE(baseline.knows(finding, "standard"));
  finding.also_seen_as = {"race:k.cu:3"};
  EXPECT_TRUE(baseline.knows(finding, "standard"));
  EXPECT_FALSE(Baseline().knows(finding, "standard"));
  finding.target_name = "other";
  EXPECT_FALSE(baseline.knows(finding, "standard"));
}

TEST_F(Baselines, PreferAnchorsToLineNumbers) {
  const Baseline baseline = holding(known("race:k.cu:3", "anchors = ['race:k.cu:#aa']"));
  Finding moved = finding_at(kinds::kRace, 9), replaced = finding_at(kinds::kRace, 3);
  moved.in_report.anchors = {"race:k.cu:#aa"};
  replaced.in_report.anchors = {"race:k.cu:#bb"};
  EXPECT_TRUE(baseline.knows(moved, "standard"));
  EXPECT_FALSE(baseline.knows(replaced, "standard"));
}

TEST_F(Baselines, AcceptAWrongValueOnlyUnderItsContract) {
  const std::string contract = "contract = 'exact'\n";
  const Baseline baseline =
      holding(known("wrong-value:y", contract) + known("race:k.cu:3", contract));
  EXPECT_TRUE(baseline.knows(finding_at(kinds::kWrongValue, 3), "exact"));
  EXPECT_FALSE(baseline.knows(finding_at(kinds::kWrongValue, 3), "standard"));
  EXPECT_TRUE(baseline.knows(finding_at(kinds::kRace, 3), "standard"));
}

TEST_F(Baselines, LetOnlyNewFindingsFailARun) {
  const Baseline baseline = holding(known("race:k.cu:3", "reason = 'benign'"));
  TargetResult result = search_with({finding_at(kinds::kRace, 3), finding_at(kinds::kRace, 8)});
  baseline.apply(result);
  EXPECT_EQ(result.findings[0].in_report.known, "benign");
  EXPECT_EQ(result.findings[1].in_report.known, std::nullopt);
  EXPECT_EQ(result.verdict(), Verdict::fail);
  EXPECT_THAT(result.absent, IsEmpty());
  result.findings.pop_back();
  EXPECT_EQ(result.verdict(), Verdict::pass);
}

TEST_F(Baselines, KnowAGraphBugWhicheverGraphShowsIt) {
  const auto finding_in = [](const std::vector<std::string>& ops) {
    Finding finding = finding_at(kinds::kWrongShape, 1);
    for (const std::string& op : ops) finding.test.program.steps.push_back({.op = op});
    finding.defect.culprit = culprit_of(finding.test.program.steps);
    return finding;
  };
  const Finding found = finding_in({"broadcast", "dequantize", "reshape"});
  EXPECT_EQ(found.defect.signature(), "wrong-shape:reshape+broadcast+dequantize");
  EXPECT_EQ(finding_in({"reshape", "broadcast", "fake_quantize"}).defect.signature(),
            found.defect.signature());
  EXPECT_TRUE(
      holding(known("wrong-shape:fake_quantize+reshape+broadcast")).knows(found, "standard"));
  EXPECT_FALSE(holding(known("wrong-shape:reshape+transpose+dequantize")).knows(found, "standard"));
  EXPECT_FALSE(holding(known("wrong-shape:max")).knows(finding_in({"min"}), "standard"));
}

TEST_F(Baselines, NeverCallACaselessEntryFixed) {
  write("known.toml", known("race:k.cu:3"));
  EXPECT_FALSE(is_fixed(search_with()));
}

TEST_F(Baselines, CallAnEntryFixedOnlyByItsOwnCaseOnItsOwnDeviceAndContract) {
  Finding saved = finding_at(kinds::kRace, 3);
  save_finding(saved, folder / "case.json");
  write("known.toml",
        known("race:k.cu:3", "case = 'case.json'\ndevice = 'cpu'\ncontract = 'standard'"));
  TargetResult passed = search_with();
  EXPECT_FALSE(is_fixed(passed));
  const std::string own = case_key(saved);
  saved.test.schedule = 5;
  passed.coverage.replayed[case_key(saved)] = true;
  EXPECT_FALSE(is_fixed(passed));
  passed.coverage.replayed[own] = true;
  EXPECT_TRUE(is_fixed(passed));
  TargetResult on_gpu = passed, looser = passed;
  on_gpu.device.name = "gpu";
  looser.contract = "fast";
  EXPECT_FALSE(is_fixed(on_gpu));
  EXPECT_FALSE(is_fixed(looser));
}

TEST_F(Baselines, LetASavedCaseDecideUnlessItIsFlakyOrMissing) {
  save_finding(finding_at(kinds::kRace, 3), folder / "case.json");
  const std::string entry = known("race:k.cu:3", "case = 'case.json'\n");
  TargetResult result = search_with();
  result.only = {"*/normal"};
  write("known.toml", entry);
  for (const bool passed : {false, true}) {
    result.coverage.replayed[case_key(finding_at(kinds::kRace, 3))] = passed;
    EXPECT_EQ(is_fixed(result), passed);
  }
  write("known.toml", entry + "flaky = true");
  EXPECT_FALSE(is_fixed(result));

  remove(folder / "case.json");
  holding(entry).apply(result);
  EXPECT_THAT(result.absent, ElementsAre(FieldsAre("race:k.cu:3", "", false)));
  EXPECT_THAT(result.notes, ElementsAre(HasSubstr("case.json is missing")));
  EXPECT_THAT(open().cases_of("scale"), IsEmpty());
}

TEST_F(Baselines, SaveEachNewFindingWithItsCase) {
  Finding finding = finding_at(kinds::kRace, 3, 5);
  finding.intermittent = true;
  finding.in_report.anchors = {"race:k.cu:#aa"};
  const std::string reason = "a \"quoted\" \\ reason\non two lines";
  TargetResult result = search_with({finding});
  EXPECT_THAT(update(result, reason), testing::EndsWith(": 1 added, 0 removed\n"));
  EXPECT_THAT(read("known.toml"), HasSubstr("anchors = [\"race:k.cu:#aa\"]\ndevice = \"cpu\"\n"));
  EXPECT_THAT(read("known.toml"), testing::EndsWith("flaky = true\n"));
  open().apply(result);
  EXPECT_EQ(result.findings[0].in_report.known, reason);
  EXPECT_TRUE(open().cases_of("scale").at(0).test == finding.test);
  EXPECT_THAT(open().cases_of("other"), IsEmpty());

  const std::string before = read("known.toml");
  EXPECT_THAT(update(result), HasSubstr("0 added, 0 removed"));
  EXPECT_EQ(read("known.toml"), before);
}

TEST_F(Baselines, GiveEachEntryACaseFileOfItsOwn) {
  const Finding small = finding_at(kinds::kRace, 3, 1), large = finding_at(kinds::kRace, 3, 9);
  write("known.cases/" + small.file_name(), "mine");
  EXPECT_THAT(update(search_with({small, large})), HasSubstr("2 added"));
  EXPECT_EQ(read("known.cases/" + small.file_name()), "mine");
  EXPECT_TRUE(open().cases_of("scale").at(0).test == small.test);
  EXPECT_TRUE(open().cases_of("scale").at(1).test == large.test);
}

TEST_F(Baselines, RemoveAFixedEntryAndKeepAllOtherText) {
  const std::string head = "# Ask first.\nformat = 1\n";
  const std::string rest = "\n# About the second.\n" + known("race:k.cu:8", "reason='x' # Mine.\n");
  save_finding(finding_at(kinds::kRace, 3), folder / "known.cases/a.json");
  write("known.toml", head + '\n' + known("race:k.cu:3", "case = 'known.cases/a.json'\n") + rest);
  EXPECT_THAT(update(after_a_fix({finding_at(kinds::kRace, 8)})), HasSubstr("0 added, 1 removed"));
  EXPECT_EQ(read("known.toml"), head + rest);
  EXPECT_FALSE(has("known.cases/a.json"));
}

TEST_F(Baselines, NeverDeleteACaseOutsideTheirOwnFolder) {
  save_finding(finding_at(kinds::kRace, 3), folder / "mine/a.json");
  write("known.toml", known("race:k.cu:3", "case = 'mine/a.json'\n"));
  EXPECT_THAT(update(after_a_fix()), HasSubstr("0 added, 1 removed"));
  EXPECT_TRUE(has("mine/a.json"));
}

TEST_F(Baselines, RefuseABadFileWithItsLineAndCause) {
  EXPECT_THAT([&] { return open(); }, IsRefusedFor("--update-baseline makes one"));
  const std::map<std::string, std::string> causes{
      {"format = 2", "known.toml:1: format: this kerncheck reads format 1"},
      {"\n[[known]", "known.toml:2: not valid UTF-8 TOML"},
      {"[[known]]\ntarget = 'scale'", "signature"},
      {known("race", "reson = 'typo'"), "reson"},
      {known("race", "reason = 3"), "known.toml:4: known[0].reason: expected a string"}};
  for (const auto& row : causes)
    EXPECT_THAT([&] { return holding(row.first); }, IsRefusedFor(row.second));
}

TEST_F(Baselines, LeaveAFileThatTheyCannotUpdateAsItIs) {
  const std::string text =
      "known = [{ target = 'scale', signature = 'race:k.cu:3', case = 'a.json' }]\n";
  save_finding(finding_at(kinds::kRace, 3), folder / "a.json");
  write("known.toml", text);
  EXPECT_THAT([&] { return update(after_a_fix()); }, IsRefusedFor("start with [[known]]"));
  const TargetResult more = search_with({finding_at(kinds::kRace, 3), finding_at(kinds::kRace, 8)});
  EXPECT_THAT([&] { return update(more); }, IsRefusedFor("the baseline was left as it is"));
  EXPECT_EQ(read("known.toml"), text);
  EXPECT_THAT(files_under(folder, ".json"), testing::ElementsAre(folder / "a.json"));
}

TEST(Signatures, StayTheSameWhenInductorRenamesItsFile) {
  const auto signature = [](const char* file, int line) {
    return Defect{.kind = kinds::kRace, .site = {file, line}}.signature();
  };
  EXPECT_EQ(signature("/cache/virtual-sm_80/inductor/ab/cab12.py", 30), "race:inductor");
  EXPECT_EQ(signature("/cache/virtual-sm_80/inductor/xy/cxy34.py", 41), "race:inductor");
  EXPECT_EQ(signature("/project/inductor/own.py", 7), "race:own.py:7");
}

}  // namespace
}  // namespace kerncheck
