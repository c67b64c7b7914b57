// Writes junit.xml, which CI systems show as a list of tests.

#include <algorithm>

#include "core/util/text.hpp"
#include "reports/documents.hpp"
#include "reports/escape.hpp"
#include "reports/matrix.hpp"
#include "reports/terminal.hpp"

namespace kerncheck {
namespace {

// One <testcase> element.
struct JunitTest {
  std::string name;
  std::string outcome;  // "failure", "error", "skipped", or nothing for a pass.
  std::string message, details;
};

JunitTest row_test(const TargetResult& target, const std::string& name,
                   const std::map<std::string, const SuiteCell*>& cells) {
  JunitTest test{name, "skipped", cells.begin()->second->skipped};
  for (const auto& [regime, cell] : cells) {
    test.details += fmt::format("{}: {} {}\n", regime, outcome_of(*cell), cell->skipped);
    if (cell->skipped.empty()) test.outcome.clear();
  }
  for (const auto& [regime, cell] : cells) {
    const std::string& signature = cell->finding;
    if (signature.empty() || test.outcome == "failure") continue;
    const bool is_known = target.new_findings() == 0 ||
                          std::ranges::any_of(target.findings, [&](const Finding& finding) {
                            return finding.in_report.known && finding.shows_as(signature);
                          });
    test.outcome = is_known ? "skipped" : "failure";
    test.message = signature;
  }
  return test;
}

std::vector<JunitTest> tests_of(const TargetResult& target) {
  std::vector<JunitTest> tests;
  tests.reserve(target.findings.size() + 1);
  for (const Finding& finding : target.findings) {
    tests.push_back({finding.defect.signature(), finding.in_report.known ? "skipped" : "failure",
                     headline(finding), format_finding(finding)});
  }
  if (const Verdict verdict = target.verdict(); verdict != Verdict::fail || target.is_unfinished) {
    tests.push_back({target.name, verdict == Verdict::pass ? "" : "error",
                     "inconclusive: " + join(target.reasons(), "; "),
                     headline(target) + '\n' + format_fields(fields_of(target))});
  }
  for (const auto& [name, cells] : rows_of(target.coverage.suite))
    tests.push_back(row_test(target, name, cells));
  return tests;
}

std::string junit_counts(const std::vector<JunitTest>& tests, double seconds) {
  const auto count = [&](const char* outcome) {
    return std::ranges::count(tests, outcome, &JunitTest::outcome);
  };
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")",
                     tests.size(), count("failure"), count("error"), count("skipped"), seconds);
}

}  // namespace

std::string format_junit(const RunResult& run) {
  std::string suites;
  std::vector<JunitTest> all;
  double seconds = 0;
  for (const TargetResult& target : run.targets) {
    const std::vector<JunitTest> tests = tests_of(target);
    const std::string name = xml_text(target.name);
    suites += fmt::format(" <testsuite name=\"{}\" {}>\n  <properties>\n", name,
                          junit_counts(tests, target.seconds));
    for (const auto& [label, text] : environment_of(target))
      suites += fmt::format("   <property name=\"{}\" value=\"{}\"/>\n", label, xml_text(text));
    suites += "  </properties>\n";
    for (const JunitTest& test : tests) {
      suites += fmt::format(R"(  <testcase classname="{}" name="{}">)", name, xml_text(test.name));
      suites += test.outcome.empty()
                    ? fmt::format("<system-out>{}</system-out>", xml_text(test.details))
                    : fmt::format(R"(<{0} message="{1}">{2}</{0}>)", test.outcome,
                                  xml_text(test.message), xml_text(test.details));
      suites += "</testcase>\n";
    }
    suites += " </testsuite>\n";
    all.insert(all.end(), tests.begin(), tests.end());
    seconds += target.seconds;
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kerncheck\" "
      "{}>\n{}</testsuites>\n",
      junit_counts(all, seconds), suites);
}

}  // namespace kerncheck
