#include "runs/out_folder.hpp"

#include <utility>

#include <algorithm>
#include <array>
#include <fstream>

#include "core/results/codec.hpp"
#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "reports/documents.hpp"
#include "reports/json_report.hpp"

namespace kerncheck {

using namespace std::chrono_literals;

// A large report is written less often, so that it takes at most this share of the time.
static constexpr double kCheckpointShare = 0.02;

namespace {

// One of the four reports, with text near its start by which that of any release is known.
struct ReportFile {
  const char* name;
  std::string (*format)(const RunResult&);
  std::array<const char*, 2> marks;
};

constexpr std::array kReportFiles{
    ReportFile{"report.json", format_json, {"\"format\":", "\"verdict\":"}},
    ReportFile{"junit.xml", format_junit, {"<?xml", "<testsuites name=\"kerncheck\""}},
    ReportFile{"summary.md", format_markdown, {"## ", "kerncheck: "}},
    ReportFile{"index.html", format_html, {"<html", "<title>kerncheck: "}}};

bool is_someone_elses(const std::filesystem::path& file, const ReportFile& report) {
  if (std::error_code ignored; !is_regular_file(file, ignored)) return false;
  std::string start(1000, '\0');
  start.resize(std::ifstream(file).read(start.data(), std::ssize(start)).gcount());
  return !start.empty() && std::ranges::any_of(report.marks, [&](const char* mark) {
    return start.find(mark) == std::string::npos;
  });
}

}  // namespace

OutFolder::OutFolder(std::filesystem::path path)
    : path_(std::move(path)), lock_(path_), due_(Clock::now() + 1s) {
  for (const ReportFile& report : kReportFiles) {
    if (!is_someone_elses(path_ / report.name, report)) continue;
    throw InputError("{} exists, and kerncheck did not write it; name another folder with --out",
                     (path_ / report.name).string());
  }
  std::error_code ignored;
  for (const std::filesystem::path& folder : {path_, path_ / "findings"}) {
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
      if (folder != path_) earlier_.insert(entry.path().filename());
      // A killed run can leave a half-written draft. A recent one may belong to a run in progress.
      if (entry.path().extension() == kDraftEnding &&
          std::chrono::file_clock::now() - entry.last_write_time(ignored) > 1min)
        remove(entry, ignored);
    }
  }
}

void OutFolder::retire_earlier_passes() {
  if (!exists(path_ / "report.json")) return;
  RunResult earlier;
  try {
    earlier = load_report(path_);
  } catch (const InputError&) {
    return write_reports({});  // A run of no targets is inconclusive.
  }
  // An unfinished run is no pass as it is, and may yet be resumed.
  if (std::ranges::any_of(earlier.targets, &TargetResult::is_unfinished)) return;
  bool has_pass = false;
  for (TargetResult& target : earlier.targets) {
    if (target.verdict() != Verdict::pass) continue;
    target.add_doubt(
        "this is an earlier run's result; the latest run into this folder did not reach one");
    has_pass = true;
  }
  if (has_pass) write_reports(earlier);
}

void OutFolder::save(const Finding& finding) {
  withdrawn_.erase(finding.file_name());
  due_ = {};
  try {
    save_finding(finding, path_ / finding_path(finding));
  } catch (const InputError&) {
    return;
  }
}

void OutFolder::save_sighting(const Finding& finding) {
  if (!earlier_.contains(finding.file_name())) save(finding);
}

void OutFolder::withdraw(const Finding& finding) {
  if (!earlier_.contains(finding.file_name())) withdrawn_.insert(finding.file_name());
}

bool OutFolder::wants_checkpoint() const { return Clock::now() >= due_; }

void OutFolder::checkpoint(const RunResult& run) {
  const auto start = Clock::now();
  try {
    for (const TargetResult& target : run.targets) {
      for (const Finding& finding : target.findings) {
        if (!exists(path_ / finding_path(finding)))
          save_finding(finding, path_ / finding_path(finding));
      }
    }
    write_reports(run);
  } catch (const InputError&) {
    due_ = start + 2s;
    return;
  }
  due_ = start + std::max<Clock::duration>(2s, std::chrono::duration_cast<Clock::duration>(
                                                   (Clock::now() - start) / kCheckpointShare));
}

void OutFolder::write(const RunResult& run) {
  for (const TargetResult& target : run.targets) {
    for (const Finding& finding : target.findings)
      save_finding(finding, path_ / finding_path(finding));
  }
  write_reports(run);
}

void OutFolder::write_reports(const RunResult& run) {
  for (const ReportFile& report : kReportFiles) write_file(path_ / report.name, report.format(run));
  for (const TargetResult& target : run.targets) {
    for (const Finding& finding : target.findings) withdrawn_.erase(finding.file_name());
  }
  for (const std::string& name : std::exchange(withdrawn_, {})) remove(path_ / "findings" / name);
}

}  // namespace kerncheck
