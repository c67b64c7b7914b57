#pragma once

#include <string>
#include <vector>

#include "core/result.hpp"

namespace kerncheck {

// What every kind of report says, as plain text that each lays out in its own way.

struct Field {
  std::string label;
  std::string text;  ///< It may have several lines.
};
using Fields = std::vector<Field>;

/// Does nothing for empty text.
void add_field(Fields& fields, std::string label, std::string text);

/// "3 cases"
std::string counted(int64_t count, std::string_view noun);
/// The path from the current folder, if it lies within that.
std::string nearby(const std::string& file);

/// "FAIL" or "KNOWN"
const char* status_of(const Finding& finding);
/// "misaligned: 16-byte store at ..."
std::string headline(const Finding& finding);
/// All but the command that replays it.
Fields fields_of(const Finding& finding);

/// "PASS", "FAIL" or "INCONCLUSIVE"
std::string status_of(Verdict verdict);
/// "2 findings from 300 cases in 0.1 s, contract standard"
std::string headline(const TargetResult& result);
/// What it covered, and why it is no pass.
Fields fields_of(const TargetResult& result);
/// The device, the versions and the seeds.
Fields setting_of(const TargetResult& result);

}  // namespace kerncheck
