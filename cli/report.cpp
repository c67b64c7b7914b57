// `kerncheck report`: merges the reports of several runs.

#include <algorithm>

#include "cli/run.hpp"
#include "core/util/error.hpp"
#include "reports/json_report.hpp"
#include "runs/merge.hpp"

namespace kerncheck::cli {
namespace {

namespace fs = std::filesystem;

bool is_out(const fs::path& folder, const Options& options) {
  std::error_code ignored;
  return equivalent(folder, options.out, ignored);
}

// The report in --out is about to be replaced. Beside other reports in the same tree it must
// therefore be an earlier merge, which counts for nothing, or else have been named by itself.
std::vector<fs::path> folders_to_merge(const fs::path& given, const Options& options) {
  if (!is_directory(given)) throw InputError("there is no folder {}", given.string());
  std::vector<fs::path> folders = find_reports(given);
  if (folders.empty()) throw InputError("there is no report.json in or below {}", given.string());
  const auto own = std::ranges::find_if(
      folders, [&](const fs::path& folder) { return is_out(folder, options); });
  if (own == folders.end() || folders.size() == 1) return folders;
  if (!std::ranges::all_of(load_report(*own).targets, &TargetResult::is_merged))
    throw InputError("the merge would replace the run in {}; name another folder with --out",
                     own->string());
  folders.erase(own);
  return folders;
}

std::vector<RunResult> load_runs(const Options& options) {
  std::vector<RunResult> runs;
  for (const fs::path given : options.targets) {
    const bool is_one_file = given.filename() == "report.json";
    for (const fs::path& folder : is_one_file ? std::vector{absolute(given).parent_path()}
                                              : folders_to_merge(given, options)) {
      runs.push_back(load_report(folder));
      if (runs.back().targets.empty())
        runs.back().targets.push_back({.name = folder, .is_unfinished = true});
    }
  }
  return runs;
}

}  // namespace

int report(const Options& options) {
  try {
    std::vector<RunResult> runs = load_runs(options);
    Run run(options, std::nullopt);
    run.take(merge(std::move(runs)), true);
    return run.finish();
  } catch (const InputError&) {
    const bool reads_out = std::ranges::any_of(
        options.targets, [&](const fs::path& given) { return is_out(given, options); });
    if (!reads_out && exists(fs::path(options.out) / "report.json"))
      OutFolder(options.out).retire_earlier_passes();
    throw;
  }
}

}  // namespace kerncheck::cli
