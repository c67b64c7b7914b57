#include "fuzz/replay.hpp"

#include "cli/run.hpp"
#include "core/error.hpp"
#include "reports/terminal.hpp"

namespace kerncheck::cli {

std::optional<Finding> replay(Run& run, const Finding& saved, const Options& options, bool shrinks,
                              const std::function<void(Examiner&, const TargetResult&)>& then) {
  Setup setup = options.setup;
  if (setup.contract.empty()) setup.contract = saved.contract;
  // A GPU cannot see most of what the executor finds.
  if (setup.device == DeviceChoice::automatic && saved.device == "cpu")
    setup.device = DeviceChoice::cpu;
  if (!setup.limits.seconds) setup.limits.seconds = saved.limits.seconds;
  if (!setup.limits.bytes) setup.limits.bytes = saved.limits.bytes;
  run.replays_with(
      shell_word(options.finding) +
      (options.targets.empty() || shrinks ? "" : " --target " + shell_word(options.targets[0])));
  const bool has_graph = !saved.test.program.steps.empty();
  const bool is_built_in = has_graph && saved.target_file.empty();
  if (options.targets.empty() && !is_built_in && !exists(saved.target_file)) {
    throw InputError("the finding's target file {} is not there; name it with --target",
                     saved.target_file.string());
  }
  const std::string name = !options.targets.empty() ? options.targets[0]
                           : is_built_in            ? saved.target_name
                                                    : saved.target_file.string();
  const auto work = [&](auto& examiner) { return kerncheck::replay(examiner, saved, shrinks); };
  if (const auto subject = find_graph_subject(name)) {
    run.target(*subject, setup, work);
  } else if (has_graph) {
    throw InputError("the finding holds a graph, and {} describes a kernel", name);
  } else {
    run.target(name, setup, [&](Examiner& examiner) {
      TargetResult result = work(examiner);
      if (then) then(examiner, result);
      return result;
    });
  }
  const auto& findings = run.latest().findings;
  return findings.empty() ? std::nullopt : std::optional(findings[0]);
}

}  // namespace kerncheck::cli
