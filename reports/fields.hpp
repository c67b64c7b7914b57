#pragma once

// What every report says about a finding and about a target, as plain labelled text. The terminal,
// Markdown, HTML and JUnit writers only lay these fields out, so they cannot disagree.

#include <string>
#include <vector>

#include "core/results/result.hpp"

namespace kerncheck {

/// One labelled item of a report, such as "case" with "n=4". The text is not escaped yet.
struct Field {
  std::string label;
  std::string text;  ///< It may have several lines.
};
using Fields = std::vector<Field>;

/// Appends a field, unless its text is empty.
void add_field(Fields& fields, std::string label, std::string text);

/// A number and its noun, in the singular or the plural: "1 case", "3 cases".
std::string counted(int64_t count, std::string_view noun);
/// A path to show: relative if the file lies under the current folder, and otherwise unchanged.
std::string nearby(const std::string& file);

/// "KNOWN" if a baseline lists the finding, and otherwise "FAIL".
const char* status_of(const Finding& finding);
/// A finding in one line: "misaligned: 16-byte store at ..."
std::string headline(const Finding& finding);
/// Where the defect happened, the case that shows it, and a hint. Each writer adds the replay
/// command.
Fields fields_of(const Finding& finding);

/// "PASS", "FAIL" or "INCONCLUSIVE"
std::string status_of(Verdict verdict);
/// A result in one line: "2 findings from 300 cases in 0.1 s, contract standard"
std::string headline(const TargetResult& result);
/// What a run of one target covered, and any reasons why it is not a pass.
Fields fields_of(const TargetResult& result);
/// What is needed to repeat a run: the device and its checks, the versions and the seeds.
Fields environment_of(const TargetResult& result);

}  // namespace kerncheck
