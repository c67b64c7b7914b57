// `kerncheck run`: runs a command on the virtual GPU.

#include "cli/run.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "reports/terminal.hpp"
#include "runs/command/collector.hpp"
#include "runs/source_excerpts.hpp"
#include "targets/virtual_gpu/environment.hpp"

namespace kerncheck::cli {
namespace {

// The command writes to the same terminal, so progress is a line of its own, and a rare one.
constexpr auto kTimeBetweenProgressLines = std::chrono::seconds(5);

// What repeats the run, after `kerncheck run`.
std::string arguments_of_run(const Options& options) {
  const uint64_t seed = options.virtual_gpu.seed;
  return fmt::format(
      "{}{}-- {}", options.setup.arch ? fmt::format("--arch sm_{} ", *options.setup.arch) : "",
      seed == 0 ? "" : fmt::format("--seed {} ", seed), join(options.command, " ", shell_word));
}

}  // namespace

int run_command(const Options& options) {
  runtime::Settings settings = options.virtual_gpu;
  settings.arch = options.setup.arch.value_or(settings.arch);
  Run run(options, std::nullopt);
  const auto is_known = run.knowing("");
  bool has_news = false;
  Collector collector(arguments_of_run(options), settings.arch, settings.seed,
                      [&](const Finding& finding) {
                        has_news = true;
                        if (is_known(finding)) return std::string();
                        fmt::print(stderr, "kerncheck: {}: {}\n", printable(finding.target_name),
                                   printable(headline(finding)));
                        return printable(format_finding(run.filed(finding)));
                      });
  auto next_line = std::chrono::steady_clock::now();
  const auto tick = [&] {
    if (std::exchange(has_news, false)) run.take(collector.result(), false);
    if (const std::string line = collector.progress();
        !line.empty() && std::chrono::steady_clock::now() >= next_line) {
      fmt::print(stderr, "{}\n", printable(line));
      next_line = std::chrono::steady_clock::now() + kTimeBetweenProgressLines;
    }
  };
  const int status =
      run_on_virtual_gpu(options.command, settings,
                         {std::bind_front(&Collector::take, &collector),
                          std::bind_front(&Collector::disconnect, &collector), tick});
  RunResult result = collector.finish(status);
  for (TargetResult& target : result.targets) quote_sources(target);
  run.take(std::move(result), true);
  return run.finish();
}

}  // namespace kerncheck::cli
