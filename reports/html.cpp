// Writes index.html: for each target its findings, tables, pictures and source listings.

#include <algorithm>

#include "core/util/text.hpp"
#include "reports/documents.hpp"
#include "reports/escape.hpp"
#include "reports/matrix.hpp"
#include "reports/models/model_page.hpp"
#include "reports/pictures.hpp"
#include "reports/style.hpp"

namespace kerncheck {
namespace {

constexpr size_t kMaxOpenRows = 16;
constexpr int kExcerptLines = 2;

std::string badge(const std::string& status) {
  return fmt::format(R"(<span class="badge {0}">{0}</span>)", status);
}

std::string html_fields(const Fields& fields) {
  return "<dl>" +
         join(fields, "",
              [](const Field& field) {
                return fmt::format("<dt>{}</dt><dd>{}</dd>", field.label, xml_text(field.text));
              }) +
         "</dl>\n";
}

std::string outcome_style(const std::string& outcome) {
  for (const char* style : {"exact", "standard", "fast", "storage", "skipped", "kept", "tags"}) {
    if (outcome == style) return style;
  }
  if (outcome == "kept so far") return "unrun";
  return outcome.empty() || outcome == "unspecified" || outcome == "not tried" ? "skipped"
                                                                               : "broken";
}

std::string html_table(const char* title, const Table& table) {
  if (table.rows.empty()) return "";
  std::string text =
      fmt::format(R"(<h3>{}</h3><div class="wide"><table class="matrix"><tr>)", title);
  for (const std::string& name : table.head) text += fmt::format("<th>{}</th>", xml_text(name));
  for (const auto& row : table.rows) {
    text += fmt::format("</tr>\n<tr><th>{}</th>", xml_text(row[0]));
    for (size_t i = 1; i < row.size(); ++i)
      text += fmt::format(R"(<td class="{}">{}</td>)", outcome_style(row[i]), xml_text(row[i]));
  }
  return text + "</tr></table></div>\n";
}

// The whole conformance matrix, with a column for each regime.
std::string html_matrix(const Suite& suite) {
  if (suite.empty()) return "";
  const auto rows = rows_of(suite);
  std::set<std::string> regimes;
  for (const auto& [name, cells] : rows) {
    for (const auto& [regime, cell] : cells) regimes.insert(regime);
  }
  std::string text = fmt::format(
      R"(<details{}><summary>By regime: <span class="exact">E</span> exact <span class="standard">S</span> standard )"
      R"(<span class="fast">F</span> fast <span class="storage">T</span> storage <span class="broken">&times;</span> finding )"
      R"(<span class="skipped">&ndash;</span> skipped</summary><div class="wide"><table class="matrix regimes"><tr><th></th>)",
      rows.size() <= kMaxOpenRows ? " open" : "");
  for (const std::string& regime : regimes)
    text += fmt::format("<th><span>{}</span></th>", xml_text(regime));
  const std::map<std::string, const char*> marks{{"exact", "E"},         {"standard", "S"},
                                                 {"fast", "F"},          {"storage", "T"},
                                                 {"skipped", "&ndash;"}, {"tags", "&check;"}};
  for (const auto& [name, cells] : rows) {
    text += fmt::format("</tr>\n<tr><th>{}</th>", xml_text(name));
    for (const std::string& regime : regimes) {
      if (!cells.contains(regime)) {
        text += "<td></td>";
        continue;
      }
      const SuiteCell& cell = *cells.at(regime);
      const std::string outcome = outcome_of(cell);
      text += fmt::format(R"(<td class="{}" title="{}">{}</td>)",
                          cell.finding.empty() ? outcome_style(outcome) : "broken",
                          xml_text(!cell.finding.empty()   ? cell.finding
                                   : !cell.skipped.empty() ? cell.skipped
                                                           : counted(cell.cases, "case")),
                          marks.contains(outcome) ? marks.at(outcome) : "&times;");
    }
  }
  return text + "</tr></table></div></details>\n";
}

// A file's quoted lines, coloured by whether they ran. `around` keeps only those near that line.
std::string listing(const TargetResult& target, const std::string& file,
                    std::optional<int> around = {}) {
  if (!target.source_text.contains(file)) return "";
  const auto known = target.coverage.lines.find(file);
  std::string text;
  int before = 0;
  for (const auto& entry : target.source_text.at(file)) {
    const int number = entry.first;
    if (around && std::abs(int64_t{number} - *around) > kExcerptLines) continue;
    const char* style = "";
    if (known != target.coverage.lines.end() && known->second.contains(number))
      style = known->second.at(number) ? "ran" : "unrun";
    const auto is_here = [&](const Site& site) { return site.file == file && site.line == number; };
    const bool is_at_fault =
        around ? number == *around
               : std::ranges::any_of(target.findings, [&](const Finding& finding) {
                   return is_here(finding.defect.site) || is_here(finding.defect.other);
                 });
    if (before > 0 && number - 1 > before) text += "<tr><th>&vellip;</th><td></td></tr>";
    text += fmt::format("<tr class=\"{}\"><th>{}</th><td>{}</td></tr>\n",
                        is_at_fault ? "broken" : style, number, xml_text(entry.second));
    before = number;
  }
  return R"(<div class="wide"><table class="source">)" + text + "</table></div>\n";
}

std::string html_sources(const TargetResult& target) {
  return join(target.coverage.lines, "", [&](const auto& entry) {
    const auto ran =
        std::ranges::count_if(entry.second, [](const auto& line) { return line.second; });
    return fmt::format(
        R"(<details{}><summary>{}: <span class="ran">{} ran</span> and <span class="unrun">{} did not</span>, of the lines with code</summary>{}</details>)",
        ran < std::ssize(entry.second) || !target.findings.empty() ? " open" : "",
        xml_text(nearby(entry.first)), ran, std::ssize(entry.second) - ran,
        listing(target, entry.first));
  });
}

std::string html_finding(const TargetResult& target, const Finding& finding) {
  const Defect& defect = finding.defect;
  std::string text =
      fmt::format(R"(<article class="finding"><h3>{} {}</h3>{})", badge(status_of(finding)),
                  xml_text(headline(finding)), html_fields(fields_of(finding)));
  for (const Site* site : {&defect.site, &defect.other})
    text += listing(target, site->file, site->line);
  text += draw_error_map(defect) + draw_graph(finding);
  if (!finding.in_report.rerun.empty())
    text += fmt::format("<pre class=\"replay\">{}</pre>", xml_text(finding.in_report.rerun));
  return text + "</article>\n";
}

std::string html_target(const TargetResult& target, size_t number) {
  std::string text = fmt::format(R"(<section id="t{}"><h2>{} {}</h2><p>{}</p>)", number,
                                 badge(status_of(target.verdict())), xml_text(target.name),
                                 xml_text(headline(target)));
  if (target.model) text += draw_model(target.model->views[0]);
  for (const Finding& finding : target.findings) text += html_finding(target, finding);
  Fields fields = fields_of(target);
  std::ranges::copy(environment_of(target), std::back_inserter(fields));
  text += html_fields(fields) +
          html_table("The strictest contract met", worst_outcomes(target.coverage.suite)) +
          html_matrix(target.coverage.suite) + html_table("Tags", tag_table(target));
  if (target.model) text += html_layers(*target.model);
  for (const auto& [name, stats] : target.coverage.outputs) text += draw_histogram(name, stats);
  return text + html_sources(target) + "</section>\n";
}

}  // namespace

std::string format_html(const RunResult& run) {
  std::string index, sections;
  for (size_t number = 0; number < run.targets.size(); ++number) {
    const TargetResult& target = run.targets[number];
    index += fmt::format("<tr><td>{}</td><td><a href=\"#t{}\">{}</a></td><td>{}</td></tr>\n",
                         badge(status_of(target.verdict())), number, xml_text(target.name),
                         xml_text(headline(target)));
    sections += html_target(target, number);
  }
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>kerncheck: {0}</title>
<style>{1}</style></head>
<body><h1>kerncheck {2}</h1>
<table class="index">{3}</table>
{4}</body></html>
)",
                     status_of(run.verdict()), kPageStyle, badge(status_of(run.verdict())),
                     run.targets.size() > 1 ? index : "", sections);
}

}  // namespace kerncheck
