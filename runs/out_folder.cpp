#include "runs/out_folder.hpp"

#include <utility>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "reports/documents.hpp"
#include "reports/json_report.hpp"

namespace kerncheck {

using namespace std::chrono_literals;

// A large report is written less often, so that it takes at most this share of the time.
static constexpr double kCheckpointShare = 0.02;

OutFolder::OutFolder(std::filesystem::path path) : path_(std::move(path)), due_(Clock::now() + 1s) {
  std::error_code ignored;
  for (const std::filesystem::path& folder : {path_, path_ / "findings"}) {
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
      if (folder != path_) earlier_.insert(entry.path().filename());
      // A young draft may be that of another run.
      if (entry.path().extension() == kDraftEnding &&
          std::chrono::file_clock::now() - entry.last_write_time(ignored) > 1min)
        remove(entry, ignored);
    }
  }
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
  write_file(path_ / "report.json", format_json(run));
  write_file(path_ / "junit.xml", format_junit(run));
  write_file(path_ / "summary.md", format_markdown(run));
  write_file(path_ / "index.html", format_html(run));
  for (const TargetResult& target : run.targets) {
    for (const Finding& finding : target.findings) withdrawn_.erase(finding.file_name());
  }
  for (const std::string& name : std::exchange(withdrawn_, {})) remove(path_ / "findings" / name);
}

}  // namespace kerncheck
