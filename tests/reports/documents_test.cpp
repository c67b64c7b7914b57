#include "reports/documents.hpp"

#include "reports/escape.hpp"
#include "reports/pictures.hpp"
#include "tests/support/results.hpp"

namespace kerncheck {
namespace {

using testing::HasSubstr;
using testing::Not;

// A pass, an inconclusive target, and a failure with one known and one new finding.
RunResult mixed_run() {
  RunResult run =
      run_of({search_with(), search_with(),
              search_with({finding_at(kinds::kRace, 3), finding_at(kinds::kCrash, 4)})});
  run.targets[0].name = "good";
  run.targets[1].name = "unsure";
  run.targets[1].doubts = {"no nvcc"};
  run.targets[2].findings[0].in_report.known = "benign";
  run.targets[2].findings[1].in_report.rerun = "kerncheck repro f.json";
  return run;
}

void expect_in_order(const std::string& text, const std::vector<std::string>& parts) {
  for (size_t at = 0; const std::string& part : parts) {
    at = text.find(part, at);
    ASSERT_NE(at, std::string::npos) << "missing or out of order: " << part << "\nin:\n" << text;
  }
}

TEST(Junit, HasATestForEachVerdictOrFinding) {
  expect_in_order(
      format_junit(mixed_run()),
      {R"(<testsuites name="kerncheck" tests="4" failures="1" errors="1" skipped="1" time="6.000">)",
       R"(<testsuite name="good" tests="1" failures="0" errors="0" skipped="0" time="2.000">)",
       R"(<property name="seed" value="1"/>)", R"(name="good"><system-out>100 cases in 2.0 s)",
       R"(name="unsure"><error message="inconclusive: no nvcc">)",
       R"(<testcase classname="scale" name="race:k.cu:3"><skipped message="race: it went wrong">)",
       R"(name="crash:k.cu:4"><failure message="crash: it went wrong">)",
       "rerun  kerncheck repro f.json\n</failure>"});
}

TEST(Junit, FailsARowOfTheMatrixOnlyForANewFinding) {
  TargetResult target = mixed_run().targets[2];
  target.coverage.suite = {{"add/f32/a/a/normal", {1, "exact", "", ""}},
                           {"add/f32/a/a/ramp", {0, "", "", "no ramps"}},
                           {"add/f32/b/a/normal", {0, "", "", "no strides"}},
                           {"add/f32/c/a/normal", {1, "none", "race:k.cu:3", ""}},
                           {"add/f32/d/a/normal", {1, "none", "crash:k.cu:4", ""}},
                           {"add/f32/d/a/ramp", {1, "none", "race:k.cu:3", ""}}};
  expect_in_order(format_junit(run_of({target})),
                  {R"(tests="6" failures="2" errors="0" skipped="3")",
                   R"(name="add/f32/a/a"><system-out>normal: exact)",
                   R"(name="add/f32/b/a"><skipped message="no strides">)",
                   R"(name="add/f32/c/a"><skipped message="race:k.cu:3">)",
                   R"(name="add/f32/d/a"><failure message="crash:k.cu:4">)"});
}

TEST(Markdown, PutsTheWorstNewsFirst) {
  expect_in_order(
      format_markdown(mixed_run()),
      {"## kerncheck: FAIL\n", "| scale | FAIL | 1 new, 1 known and 0 fixed from 100 cases",
       "| unsure | INCONCLUSIVE |", "| good | PASS |",
       "### New in scale\n\n**crash: it went wrong**\n\n- **at** k.cu:4\n",
       "```sh\nkerncheck repro f.json\n```\n", "### Known in scale", "- **reason** benign\n",
       "<details open><summary>unsure</summary>\n\n- **why** no nvcc\n",
       "<details><summary>good</summary>"});
}

TEST(Markdown, FitsInACommentHoweverMuchWasFound) {
  Finding finding = finding_at(kinds::kCrash, 3);
  finding.defect.summary = std::string(100'000, 'x');
  const std::string text = format_markdown(run_of({search_with(std::vector(100, finding))}));
  EXPECT_LT(text.size(), 65'536);
  EXPECT_THAT(text, HasSubstr("xxx...**\n"));
  EXPECT_THAT(text, testing::EndsWith("The rest is in index.html.\n"));
}

TEST(Markdown, FencesACommandThatHoldsAFence) {
  RunResult run = mixed_run();
  run.targets[2].findings[1].in_report.rerun = "repro '\n```\n'";
  EXPECT_THAT(format_markdown(run), HasSubstr("``````sh\nrepro '\n```\n'\n``````\n"));
}

TEST(Html, ShowsEachTargetAndMarksTheLinesOfItsSource) {
  RunResult run = mixed_run();
  run.targets[2].coverage.lines["k.cu"] = {{4, true}, {9, true}, {10, false}};
  run.targets[2].source_text["k.cu"] = {{4, "at fault"}, {9, "ran"}, {10, "never ran"}};
  expect_in_order(
      format_html(run),
      {"<title>kerncheck: FAIL</title>", R"(<a href="#t2">scale</a>)",
       R"(<section id="t1"><h2><span class="badge INCONCLUSIVE">)", "<dt>why</dt><dd>no nvcc</dd>",
       R"(<section id="t2">)", "KNOWN</span> race: it went wrong</h3>",
       "FAIL</span> crash: it went wrong</h3>",
       "<tr class=\"broken\"><th>4</th><td>at fault</td></tr>\n</table>",
       R"(<pre class="replay">kerncheck repro f.json</pre>)", "2 ran</span>", "1 did not</span>",
       R"(&vellip;</th><td></td></tr><tr class="ran"><th>9</th>)", R"(<tr class="unrun"><th>10)"});
}

TEST(Pictures, CountErrorsByOctaveAndPlaceWrongElements) {
  OutputStats stats;
  EXPECT_EQ(draw_histogram("y", stats), "");
  for (const double error : {0.0, 0.3, 0.5, 0.51, 3.0}) stats.regimes["normal"].errors.add(error);
  expect_in_order(draw_histogram("y", stats),
                  {">1 up to 0 ULP<", ">2 up to 1/2 ULP<", ">1 up to 1 ULP<", ">1 up to 4 ULP<"});
  Defect defect = finding_at(kinds::kWrongValue, 3).defect;
  EXPECT_EQ(draw_error_map(defect), "");
  for (const int64_t column : {126, 127}) defect.errors.mark({3, 128}, 256 + column);
  expect_in_order(draw_error_map(defect), {"y[3, 128] before shrinking, in red: 2 of 384",
                                           ">2 wrong in row 2, column 126 to 127<"});
}

TEST(Escaping, GivesValidTextOfAnyBytes) {
  const std::string replacement = "\xef\xbf\xbd";
  EXPECT_EQ(clean_text("caf\xc3\xa9\t\n"), "caf\xc3\xa9\t\n");
  EXPECT_EQ(clean_text(std::string("\0\x1b", 2)), "??");
  EXPECT_EQ(clean_text("\xff-\xef\xbf\xbe-\xef\xbf\xbf"),
            replacement + '-' + replacement + '-' + replacement);
  EXPECT_EQ(xml_text(R"(<a b="&amp;">)"), "&lt;a b=&quot;&amp;amp;&quot;&gt;");
  EXPECT_EQ(markdown_text("*a*|[b]`\n<i>"), R"(\*a\*\|\[b\]\`<br>&lt;i&gt;)");
  EXPECT_EQ(markdown_text("@name x://y"), "@&#8203;name x:/&#8203;/y");
}

TEST(Escaping, ReachesEveryTextThatComesFromAUser) {
  const std::string markup = "<mark x=\"1\">";
  Finding finding = finding_at(kinds::kWrongValue, 3);
  finding.target_name = finding.defect.summary = finding.defect.hint = finding.defect.tensor =
      finding.defect.site.file = finding.test.tensors.at("x").regime = markup;
  finding.in_report.known = markup;
  finding.defect.errors.mark({2}, 1);
  TargetResult target = search_with({finding});
  target.name = target.contract = target.device.description = target.versions[markup] = markup;
  target.notes = target.doubts = {markup};
  target.absent = {{markup, markup, true}};
  target.source_text[markup][3] = markup;
  target.coverage.lines[markup][3] = false;
  target.coverage.outputs[markup].regimes[markup].errors.add(1);
  target.coverage.suite[fmt::format("{0}/{0}/{0}/{0}/{0}", markup)] = {0, "", "", markup};
  const RunResult run = run_of({target, target});
  for (const auto format : {format_junit, format_markdown, format_html}) {
    EXPECT_THAT(format(run), HasSubstr("&lt;mark x="));
    EXPECT_THAT(format(run), Not(HasSubstr("<mark")));
  }
}

}  // namespace
}  // namespace kerncheck
