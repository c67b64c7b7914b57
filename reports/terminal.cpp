#include "reports/terminal.hpp"

#include <algorithm>
#include <cctype>

#include "core/util/text.hpp"
#include "reports/matrix.hpp"
#include "reports/models/model_fields.hpp"

namespace kerncheck {
namespace {

std::string format_table(const Table& table) {
  if (table.rows.empty()) return "";
  std::vector<size_t> widths(table.head.size());
  std::vector<std::vector<std::string>> lines{table.head};
  lines.insert(lines.end(), table.rows.begin(), table.rows.end());
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  return join(lines, "", [&](const std::vector<std::string>& line) {
    std::string text;
    for (size_t i = 0; i < line.size(); ++i) text += fmt::format("  {:<{}}", line[i], widths[i]);
    return text.substr(0, text.find_last_not_of(' ') + 1) + '\n';
  });
}

}  // namespace

std::string format_fields(const Fields& fields) {
  return join(fields, "", [](const Field& field) {
    return fmt::format("  {:<6} {}\n", field.label, join(field.text, "", [](char c) {
                         return c == '\n' ? "\n         " : std::string(1, c);
                       }));
  });
}

std::string format_finding(const Finding& finding) {
  Fields fields = fields_of(finding);
  add_field(fields, "rerun", finding.in_report.rerun);
  return fmt::format("{}  {}  {}\n{}", status_of(finding), finding.target_name, headline(finding),
                     format_fields(fields));
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::iscntrl(c) && c != '\n' && c != '\t'; }, '?');
  return text;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) ||
           std::string_view("_-./+:=@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  return "'" + join(text, "", [](char c) { return c == '\'' ? "'\\''" : std::string(1, c); }) + "'";
}

std::string format_device(const TargetResult& result) {
  const DeviceInfo& device = result.device;
  return printable(fmt::format("device {}: {}\n  checks       {}\n  not checked  {}\n", device.name,
                               device.description, join(device.checks), join(device.not_checked)));
}

std::string format_progress(const TargetResult& result) {
  const auto cases = result.coverage.cases;
  return fmt::format("{:.1f} s  {}  {:.0f}/s  {}", result.seconds, counted(cases, "case"),
                     static_cast<double>(cases) / std::max(result.seconds, 1e-3),
                     counted(std::ssize(result.findings), "finding"));
}

std::string format_verdicts(const std::vector<TargetResult>& results) {
  constexpr size_t kMaxWhy = 100;
  Table table{.head = {"target", "verdict", "cases", "why"}};
  for (const TargetResult& result : results) {
    const std::vector<std::string> reasons = result.reasons();
    const std::string why = !result.findings.empty() ? headline(result.findings[0])
                            : reasons.empty()        ? ""
                                                     : reasons[0];
    table.rows.push_back({result.name, name_of(result.verdict()),
                          std::to_string(result.coverage.cases),
                          why.substr(0, std::min(why.find('\n'), kMaxWhy))});
  }
  return printable(format_table(table));
}

std::string format_result(const TargetResult& result) {
  return printable(fmt::format(
      "{}{}{}  {}  {}\n{}{}{}", format_table(layer_table(result)),
      join(result.findings, "", format_finding), status_of(result.verdict()), result.name,
      headline(result), format_fields(fields_of(result)),
      format_table(worst_outcomes(result.coverage.suite)), format_table(tag_table(result))));
}

}  // namespace kerncheck
