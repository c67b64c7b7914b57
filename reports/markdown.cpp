// Writes summary.md, for a comment on a pull request or the summary page of a CI job.

#include <algorithm>

#include "core/util/text.hpp"
#include "reports/documents.hpp"
#include "reports/escape.hpp"
#include "reports/matrix.hpp"
#include "reports/models/model_fields.hpp"

namespace kerncheck {
namespace {

// A comment on GitHub holds 65,536 characters.
constexpr size_t kMaxSummaryBytes = 60'000;
constexpr size_t kMaxFieldBytes = 1500;

std::string markdown_table(const Table& table) {
  if (table.rows.empty()) return "";
  const auto line = [](const std::vector<std::string>& cells) {
    return "| " + join(cells, " | ", markdown_text) + " |\n";
  };
  return line(table.head) + line(std::vector<std::string>(table.head.size(), "---")) +
         join(table.rows, "", line) + '\n';
}

std::string shortened(const std::string& text) {
  return markdown_text(text.size() > kMaxFieldBytes ? text.substr(0, kMaxFieldBytes) + "..."
                                                    : text);
}

std::string markdown_list(const Fields& fields) {
  return join(fields, "",
              [](const Field& field) {
                return fmt::format("- **{}** {}\n", field.label, shortened(field.text));
              }) +
         '\n';
}

std::string markdown_finding(const Finding& finding) {
  std::string text =
      fmt::format("### {} in {}\n\n**{}**\n\n{}", finding.in_report.known ? "Known" : "New",
                  markdown_text(finding.target_name), shortened(headline(finding)),
                  markdown_list(fields_of(finding)));
  const std::string command = clean_text(finding.in_report.rerun);
  const std::string fence(3 + std::ranges::count(command, '`'), '`');
  return command.empty() ? text : fmt::format("{0}{1}sh\n{2}\n{1}\n\n", text, fence, command);
}

}  // namespace

std::string format_markdown(const RunResult& run) {
  std::vector<std::string> sections{fmt::format("## kerncheck: {}\n\n", status_of(run.verdict())),
                                    "| Target | Verdict | Result |\n| --- | --- | --- |\n"};
  std::vector<const TargetResult*> targets;
  targets.reserve(run.targets.size());
  for (const TargetResult& target : run.targets) targets.push_back(&target);
  std::ranges::stable_sort(targets, std::greater{}, &TargetResult::verdict);
  for (const TargetResult* target : targets) {
    sections.push_back(fmt::format("| {} | {} | {} |\n", markdown_text(target->name),
                                   status_of(target->verdict()), markdown_text(headline(*target))));
  }
  sections.emplace_back("\n");
  for (const bool known : {false, true}) {
    for (const TargetResult* target : targets) {
      for (const Finding& finding : target->findings) {
        if (finding.in_report.known.has_value() == known)
          sections.push_back(markdown_finding(finding));
      }
    }
  }
  for (const TargetResult* target : targets) {
    Fields fields = fields_of(*target);
    std::ranges::copy(environment_of(*target), std::back_inserter(fields));
    std::string name = target->name;
    std::ranges::replace(name, '\n', ' ');
    const bool is_open = target->verdict() == Verdict::inconclusive || !target->absent.empty();
    sections.push_back(fmt::format("<details{}><summary>{}</summary>\n\n{}{}{}</details>\n\n",
                                   is_open ? " open" : "", xml_text(name), markdown_list(fields),
                                   markdown_table(worst_outcomes(target->coverage.suite)),
                                   markdown_table(tag_table(*target))));
  }
  for (const TargetResult* target : targets)
    sections.push_back(markdown_table(layer_table(*target)));
  std::string text;
  for (const std::string& section : sections) {
    if (text.size() + section.size() > kMaxSummaryBytes)
      return text + "\nThe rest is in index.html.\n";
    text += section;
  }
  return text;
}

}  // namespace kerncheck
