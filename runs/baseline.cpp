#include "runs/baseline.hpp"

#include <algorithm>
#include <sstream>

#include "core/codec.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "reports/escape.hpp"
#include "targets/toml_value.hpp"

namespace kerncheck {

static constexpr uintmax_t kMaxBaselineMib = 4;

bool Baseline::Entry::matches(const Finding& finding, const std::string& contract_used) const {
  if (finding.target_name != target) return false;
  // To break a strict contract is no excuse for breaking a looser one.
  if (finding.defect.kind == kinds::kWrongValue && !contract.empty() && contract != contract_used)
    return false;
  const std::vector<std::string>& found = finding.filing.anchors;
  if (anchors.empty() || found.empty()) return finding.shows_as(signature);
  return std::ranges::count(anchors, found[0]) > 0 || std::ranges::count(found, anchors[0]) > 0;
}

bool Baseline::Entry::is_seen_in(const TargetResult& result) const {
  return std::ranges::any_of(
      result.findings, [&](const Finding& finding) { return matches(finding, result.contract); });
}

// Its own case passed; or it has none that can run, and a whole search found nothing new. A search
// of graphs tries too few of them for that to tell.
bool Baseline::Entry::is_fixed_in(const TargetResult& result) const {
  if (is_flaky || has_lost_its_case || is_seen_in(result) ||
      (!device.empty() && device != result.device.name) ||
      (!contract.empty() && contract != result.contract))
    return false;
  const auto& cleared = result.coverage.cleared;
  if (!saved_case.empty() && cleared.contains(signature)) return cleared.at(signature);
  return result.verdict() == Verdict::pass && !result.is_replay && !result.engine.empty() &&
         !result.graphs && result.only.empty() && result.missing_shards().empty();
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
    if (item.find("case")) entry.saved_case = file_.parent_path() / item.at("case").text();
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
    finding.filing.known = entry == entries_.end() ? std::nullopt : std::optional(entry->reason);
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
  return std::filesystem::path(file_).replace_extension(".cases");
}

// The comments after an entry's last key are taken to be about the next one.
std::string Baseline::text_without(const std::vector<const Entry*>& fixed) const {
  std::vector<std::string> lines;
  std::istringstream text(text_);
  for (std::string line; std::getline(text, line);) lines.push_back(line + '\n');
  const auto is_remark = [](const std::string& line) {
    const size_t first = line.find_first_not_of(" \t\r\n");
    return first == std::string::npos || line[first] == '#';
  };
  for (const Entry* entry : fixed) {
    const int first = entry->line - 1;
    if (lines[first].find("[[") == std::string::npos)
      throw InputError("{}:{}: only entries that start with [[known]] can be updated",
                       file_.string(), entry->line);
    int end = entry == &entries_.back() ? static_cast<int>(lines.size()) : entry[1].line - 1;
    while (end > first && is_remark(lines[end - 1])) --end;
    const bool follows_gap =
        first > 0 && lines[first - 1].find_first_not_of("\r\n") == std::string::npos;
    std::fill(lines.begin() + first - (follows_gap ? 1 : 0), lines.begin() + end, "");
  }
  return join(lines, "");
}

std::string Baseline::entry_for(const TargetResult& target, const Finding& finding,
                                const std::string& reason) const {
  const auto quoted = [](const std::string& text) { return in_quotes(clean_text(text)); };
  const std::string stem = std::filesystem::path(finding.file_name()).stem();
  std::string name = stem + ".json";
  for (int copy = 2; exists(cases_folder() / name); ++copy)
    name = fmt::format("{}-{}.json", stem, copy);
  save_finding(finding, cases_folder() / name);
  return fmt::format(
      "\n[[known]]\ntarget = {}\nsignature = {}\nreason = {}\nanchors = [{}]\ndevice = "
      "{}\ncontract = {}\ncase = {}\n{}",
      quoted(target.name), quoted(finding.defect.signature()), quoted(reason),
      join(finding.filing.anchors, ", ", quoted), quoted(target.device.name),
      quoted(target.contract), quoted(cases_folder().filename() / name),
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
  for (const TargetResult& target : run.targets) {
    for (const Finding& finding : target.findings) {
      if (!finding.filing.known) added += entry_for(target, finding, reason);
    }
  }
  const std::string text = text_without(fixed) + added;
  static_cast<void>(in_context("the baseline was left as it is, since it would not be valid",
                               [&] { return parse(text); }));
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
