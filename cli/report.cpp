#include "cli/run.hpp"
#include "core/error.hpp"
#include "reports/json_report.hpp"
#include "runs/merge.hpp"

namespace kerncheck::cli {

int report(const Options& options) {
  std::vector<RunResult> runs;
  for (std::filesystem::path given : options.targets) {
    if (given.filename() == "report.json") given = absolute(given).parent_path();
    if (!is_directory(given)) throw InputError("there is no folder {}", given.string());
    const auto folders = find_reports(given, options.out);
    if (folders.empty()) throw InputError("there is no report.json in or below {}", given.string());
    for (const std::filesystem::path& folder : folders) {
      runs.push_back(load_report(folder));
      // The first release wrote such a report as a run began.
      if (runs.back().targets.empty())
        runs.back().targets.push_back({.name = folder, .is_unfinished = true});
    }
  }
  Run run(options, std::nullopt);
  run.take(merge(std::move(runs)), true);
  return run.finish();
}

}  // namespace kerncheck::cli
