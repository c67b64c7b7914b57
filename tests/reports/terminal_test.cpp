#include "reports/terminal.hpp"

#include "tests/support/results.hpp"

namespace kerncheck {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

TEST(Terminal, ShowsAFindingWithItsPlaceCaseAndNextStep) {
  Finding finding = finding_at(kinds::kRace, 3);
  finding.defect.site.thread = "thread 0";
  finding.defect.other = {"k.cu", 8, ""};
  finding.defect.hint = "add a barrier\nor a fence";
  finding.found_at = {{"n", 70}};
  finding.test.tensors.at("x").layout = {1, {3}};
  finding.test.schedule = 5;
  finding.in_report.rerun = "kerncheck repro f.json";
  EXPECT_EQ(format_finding(finding), R"(FAIL  scale  race: it went wrong
  at     k.cu:3, thread 0
  and    k.cu:8
  case   n=2, x starts at element 1, x has strides [3], schedule 5 (shrunk from n=70)
  input  x = [1, 2]
  hint   add a barrier
         or a fence
  rerun  kerncheck repro f.json
)");
}

TEST(Terminal, ShortensALongInput) {
  Finding finding = finding_at(kinds::kWrongValue, 3, 20);
  EXPECT_THAT(format_finding(finding), HasSubstr("x = [1, 2, 3, 4, ...], of shape [20]\n"));
  Tensor& x = finding.test.tensors.at("x").tensor = Tensor::zeros(DType::f32, {20});
  EXPECT_THAT(format_finding(finding), HasSubstr("input  zeros in x\n"));
  x.set_value(7, 0.5);
  EXPECT_THAT(format_finding(finding), HasSubstr("input  x is all 0 but x[7] = 0.5\n"));
  for (int64_t i = 0; i < 5; ++i) x.set_value(i, 2);
  EXPECT_THAT(format_finding(finding), HasSubstr("x[3] = 2 and 2 more\n"));
}

TEST(Terminal, SaysWhatAPassCovered) {
  TargetResult result = search_with();
  result.coverage.dims = {{"m", {4, 4}}, {"n", {1, 30}}};
  result.tops = {{"n", 50}};
  result.coverage.lines["src/k.cu"] = {{3, true}, {4, false}, {5, true}};
  EXPECT_EQ(format_result(result), R"(PASS  scale  100 cases in 2.0 s, contract standard
  tried  m=4, n=1..30
  lines  2 of 3 with code ran; not k.cu:4
  note   n was tried up to 30, not 50
)");
}

TEST(Terminal, SaysWhyARunIsInconclusive) {
  TargetResult result = search_with();
  result.coverage.cases = 0;
  EXPECT_EQ(format_result(result),
            "INCONCLUSIVE  scale  0 cases in 2.0 s, contract standard\n  why    no case was run\n");
}

TEST(Terminal, TellsNewKnownAndFixedFindingsApart) {
  TargetResult result = search_with({finding_at(kinds::kRace, 3), finding_at(kinds::kCrash, 4)});
  EXPECT_THAT(headline(result), StartsWith("2 findings from 100 cases"));
  result.findings[0].in_report.known = "";
  result.findings[1].intermittent = true;
  result.absent = {{"hang", "slow", true}, {"race:k.cu:9", "", false}};
  const std::string text = format_result(result);
  EXPECT_THAT(text,
              StartsWith("KNOWN  scale  race: it went wrong\n  reason the baseline gives none\n"));
  EXPECT_THAT(text, HasSubstr("\nFAIL  scale  flaky crash: it went wrong\n"));
  EXPECT_THAT(text, testing::EndsWith(
                        "FAIL  scale  1 new, 1 known and 1 fixed from 100 cases in 2.0 s, contract "
                        "standard\n  fixed  hang; it was known as: slow\n"
                        "  unseen race:k.cu:9, but this run cannot tell that it is fixed\n"));
}

TEST(Terminal, ShowsProgressAndTheDevice) {
  const TargetResult result = search_with({finding_at(kinds::kRace, 3)});
  EXPECT_EQ(format_progress(result), "2.0 s  100 cases  50/s  1 finding");
  EXPECT_EQ(format_device(result),
            "device cpu: the executor\n  checks       race\n  not checked  speed\n");
}

TEST(Terminal, CannotBeDrivenByAUsersText) {
  TargetResult result = search_with({finding_at(kinds::kCrash, 3)});
  result.findings[0].defect.summary = "\x1b[2J\r\tcaf\xc3\xa9";
  EXPECT_THAT(format_result(result), StartsWith("FAIL  scale  crash: ?[2J?\tcaf\xc3\xa9\n"));
}

TEST(Terminal, QuotesAShellWordOnlyIfItMust) {
  EXPECT_EQ(shell_word("out/findings/race-1.json"), "out/findings/race-1.json");
  EXPECT_EQ(shell_word(""), "''");
  EXPECT_EQ(shell_word("it's $HOME"), R"('it'\''s $HOME')");
}

}  // namespace
}  // namespace kerncheck
