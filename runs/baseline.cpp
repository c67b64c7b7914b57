#include "runs/baseline.hpp"

#include <algorithm>
#include <sstream>

#include "core/graphs/culprit.hpp"
#include "core/results/codec.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "reports/escape.hpp"
#include "targets/file/toml_value.hpp"

namespace kerncheck {

static constexpr uintmax_t kMaxBaselineMib = 4;

bool Baseline::Entry::matches(const Finding& finding, const std::string& contract_used) const {
  if (finding.target_name != target) return false;
  // A wrong value that is accepted under one contract says nothing about another, which may be
  // looser.
  if (finding.defect.kind == kinds::kWrongValue && !contract.empty() && contract != contract_used)
    return false;
  if (!finding.test.program.steps.empty() &&
      is_same_graph_bug(signature, finding.defect.signature()))
    return true;
  const std::vector<std::string>& found = finding.in_report.anchors;
  if (anchors.empty() || found.empty()) return finding.shows_as(signature);
  return std::ranges::count(anchors, found[0]) > 0 || std::ranges::count(found, anchors[0]) > 0;
}

bool Baseline::Entry::is_seen_in(const TargetResult& result) const {
  return std::ranges::any_of(
      result.findings, [&](const Finding& finding) { return matches(finding, result.contract); });
}

// Only the entry's own saved case can show that it is fixed. A search that passes may just have
// missed it.
bool Baseline::Entry::is_fixed_in(const TargetResult& result) const {
  if (is_flaky || saved_case.empty() || has_lost_its_case || is_seen_in(result) ||
      (!device.empty() && device != result.device.name) ||
      (!contract.empty() && contract != result.contract))
    return false;
  if (saved_case_key.empty()) saved_case_key = case_key(load_finding(saved_case));
  const auto replayed = result.coverage.replayed.find(saved_case_key);
  return replayed != result.coverage.replayed.end() && replayed->second;
}

Baseline::Baseline(std::filesystem::path file, bool may_be_missing) : file_(std::move(file)) {
  if (!may_be_missing && !exists(file_))
    throw InputError("there is no baseline {}; --update-baseline makes one", file_.string());
  text_ = exists(file_) ? read_file(file_, kMaxBaselineMib)
                        : fmt::format("format = {}\n", kBaselineFormat);
  entries_ = parse(text_);
}

std::vector<Baseline::Entry> Baseline::parse(const std::string& text) const {
  const TomlValue root = TomlValue::parse(text, file_);
  if (const TomlValue* format = root.find("format"); format && format->integer() != kBaselineFormat)
    format->fail(fmt::format("this kerncheck reads format {}", kBaselineFormat));
  root.allow_keys({"format", "known"});
  std::vector<Entry> entries;
  if (!root.find("known")) return entries;
  for (const TomlValue& item : root.at("known").list()) {
    item.allow_keys(
        {"target", "signature", "reason", "anchors", "case", "device", "contract", "flaky"});
    const auto optional = [&](const char* key) {
      return item.find(key) ? item.at(key).text() : "";
    };
    Entry entry{item.at("target").text(), item.at("signature").text(), optional("reason"),
                optional("device"), optional("contract")};
    for (size_t i = 0; item.find("anchors") && i < item.at("anchors").list().size(); ++i)
      entry.anchors.push_back(item.at("anchors").list()[i].text());
    if (item.find("case")) {
      entry.saved_case = follow_links(file_).parent_path() / item.at("case").text();
      if (const auto beside_link = file_.parent_path() / item.at("case").text();
          !exists(entry.saved_case) && exists(beside_link))
        entry.saved_case = beside_link;
    }
    entry.has_lost_its_case = item.find("case") && !is_regular_file(entry.saved_case);
    entry.is_flaky = item.find("flaky") && item.at("flaky").flag();
    entry.line = item.line;
    entries.push_back(std::move(entry));
  }
  return entries;
}

std::vector<Finding> Baseline::cases_of(const std::string& target) const {
  std::vector<Finding> cases;
  for (const Entry& entry : entries_) {
    if (entry.target == target && is_regular_file(entry.saved_case))
      cases.push_back(load_finding(entry.saved_case));
  }
  return cases;
}

bool Baseline::knows(const Finding& finding, const std::string& contract) const {
  return std::ranges::any_of(entries_,
                             [&](const Entry& entry) { return entry.matches(finding, contract); });
}

void Baseline::apply(TargetResult& result) const {
  for (Finding& finding : result.findings) {
    const auto entry = std::ranges::find_if(
        entries_, [&](const Entry& one) { return one.matches(finding, result.contract); });
    finding.in_report.known = entry == entries_.end() ? std::nullopt : std::optional(entry->reason);
  }
  result.absent.clear();
  for (const Entry& entry : entries_) {
    if (entry.target != result.name || entry.is_seen_in(result)) continue;
    result.absent.push_back({entry.signature, entry.reason, entry.is_fixed_in(result)});
    if (entry.has_lost_its_case)
      result.add_note(fmt::format("the baseline's case {} is missing", entry.saved_case.string()));
  }
}

std::filesystem::path Baseline::cases_folder() const {
  return follow_links(file_).replace_extension(".cases");
}

// The file's text without the given entries. Comments after an entry's last key are kept, since
// they are taken to be about the next entry.
std::string Baseline::text_without(const std::vector<const Entry*>& fixed) const {
  std::vector<std::string> lines;
  std::istringstream text(text_);
  for (std::string line; std::getline(text, line);) lines.push_back(line + '\n');
  const auto is_blank_or_comment = [](const std::string& line) {
    const size_t first = line.find_first_not_of(" \t\r\n");
    return first == std::string::npos || line[first] == '#';
  };
  for (const Entry* entry : fixed) {
    const int first = entry->line - 1;
    if (lines[first].find("[[") == std::string::npos)
      throw InputError("{}:{}: only entries that start with [[known]] can be updated",
                       file_.string(), entry->line);
    int end = entry == &entries_.back() ? static_cast<int>(lines.size()) : entry[1].line - 1;
    while (end > first && is_blank_or_comment(lines[end - 1])) --end;
    const bool follows_gap =
        first > 0 && lines[first - 1].find_first_not_of("\r\n") == std::string::npos;
    std::fill(lines.begin() + first - (follows_gap ? 1 : 0), lines.begin() + end, "");
  }
  return join(lines, "");
}

std::string Baseline::entry_for(const TargetResult& target, const Finding& finding,
                                const std::string& reason, const std::string& case_file) const {
  const auto quoted = [](const std::string& text) { return in_quotes(clean_text(text)); };
  return fmt::format(
      "\n[[known]]\ntarget = {}\nsignature = {}\nreason = {}\nanchors = [{}]\ndevice = "
      "{}\ncontract = {}\ncase = {}\n{}",
      quoted(target.name), quoted(finding.defect.signature()), quoted(reason),
      join(finding.in_report.anchors, ", ", quoted), quoted(target.device.name),
      quoted(target.contract), quoted(cases_folder().filename() / case_file),
      finding.intermittent ? "flaky = true\n" : "");
}

std::string Baseline::update(const RunResult& run, const std::string& reason) {
  std::vector<const Entry*> fixed;
  for (const Entry& entry : entries_) {
    const auto any = [&](bool (Entry::*holds)(const TargetResult&) const) {
      return std::ranges::any_of(run.targets, [&](const TargetResult& target) {
        return target.name == entry.target && (entry.*holds)(target);
      });
    };
    if (any(&Entry::is_fixed_in) && !any(&Entry::is_seen_in)) fixed.push_back(&entry);
  }
  std::string added;
  std::map<std::string, const Finding*> new_cases;
  for (const TargetResult& target : run.targets) {
    for (const Finding& finding : target.findings) {
      if (finding.in_report.known) continue;
      const std::string stem = std::filesystem::path(finding.file_name()).stem();
      std::string name = stem + ".json";
      for (int copy = 2; new_cases.contains(name) || exists(cases_folder() / name); ++copy)
        name = fmt::format("{}-{}.json", stem, copy);
      new_cases[name] = &finding;
      added += entry_for(target, finding, reason, name);
    }
  }
  const std::string text = text_without(fixed) + added;
  static_cast<void>(in_context("the baseline was left as it is, since it would not be valid",
                               [&] { return parse(text); }));
  for (const auto& [name, finding] : new_cases) save_finding(*finding, cases_folder() / name);
  write_file(file_, text);
  for (const Entry* entry : fixed) {
    if (entry->saved_case.parent_path() == cases_folder()) remove(entry->saved_case);
  }
  const std::vector<Entry> fresh = parse(added);
  const std::string summary =
      fmt::format("{}: {} added, {} removed{}\n", file_.string(), fresh.size(), fixed.size(),
                  fresh.empty() || !reason.empty() ? "" : "; give each new entry its reason");
  entries_.insert(entries_.end(), fresh.begin(), fresh.end());
  return summary;
}

}  // namespace kerncheck
