// What `repro` and `reduce` share: finding a saved finding's target, and running its case.

#include "fuzz/search/replay.hpp"

#include "cli/run.hpp"
#include "core/util/error.hpp"
#include "ptx/replay/saved_launch.hpp"
#include "reports/terminal.hpp"
#include "targets/graphs/graph_target_spec.hpp"
#include "targets/kinds.hpp"
#include "targets/virtual_gpu/environment.hpp"

namespace kerncheck::cli {

// A finding may have been moved to another checkout, so a replay says which one it used.
static std::string files_used(const std::string& target) {
  if (find_graph_target(target)) return "replayed against " + nearby(target);
  const TargetFile file = read_target_file(target_path(target));
  return fmt::format("replayed against {}, with {}", nearby(file.path),
                     nearby(file.code->source_file()));
}

// A finding of `kerncheck run` has no target file, and holds its launch instead.
static TargetResult replay_saved_launch(const Finding& saved, const HostContext& host) {
  TargetResult result{
      .name = saved.target_name, .device = virtual_gpu::describe(host.arch), .is_replay = true};
  if (!saved.test.tensors.empty())
    throw Unsupported("this kerncheck.check was in no test or script file; use kerncheck run {}",
                      host.command);
  if (host.saved_launch.empty())
    throw Unsupported(
        "the finding holds no launch, since that was too large or is not all that it takes; use "
        "kerncheck run {}",
        host.command);
  const std::vector<Defect> defects = ptx::replay_launch(host.saved_launch);
  const auto same = std::ranges::find(defects, saved.defect.signature(), &Defect::signature);
  result.coverage.cases = 1;
  if (!defects.empty()) {
    result.findings = {saved};
    if (same == defects.end()) result.findings[0].defect = defects[0];
    result.findings[0].defect.host = host;
  }
  result.add_note("it replayed the saved code; to try a fix, use kerncheck run " + host.command);
  return result;
}

std::optional<Finding> replay(Run& run, const Finding& saved, const Options& options, bool shrinks,
                              const std::function<void(CaseRunner&, const TargetResult&)>& then) {
  if (!saved.model_arguments.empty()) {
    throw InputError("a finding in a model does not hold the model; use kerncheck tags {}",
                     saved.model_arguments);
  }
  if (saved.defect.host && !saved.defect.host->caller.empty())
    throw InputError("kerncheck.check has shrunk this finding, and reduce can do no more");
  TargetOptions setup = options.setup;
  if (setup.contract.empty()) setup.contract = saved.contract;
  // A GPU cannot see most of what the executor finds.
  if (setup.device == DeviceChoice::automatic && saved.device == "cpu")
    setup.device = DeviceChoice::cpu;
  if (const auto& host = saved.defect.host; host && setup.device == DeviceChoice::automatic) {
    setup.device = DeviceChoice::virtual_gpu;
    if (!setup.arch) setup.arch = host->arch;
  }
  if (!setup.limits.seconds) setup.limits.seconds = saved.limits.seconds;
  if (!setup.limits.bytes) setup.limits.bytes = saved.limits.bytes;
  run.replays_with(
      shell_word(options.finding) +
      (options.targets.empty() || shrinks ? "" : " --target " + shell_word(options.targets[0])));
  if (saved.defect.host && !saved.defect.host->command.empty()) {
    if (shrinks || !options.targets.empty() || !options.emit.empty())
      throw InputError(
          "a finding of `kerncheck run` can only be replayed as it is, with no reduce, --target or "
          "--emit");
    run.judged(saved.target_name, [&] { return replay_saved_launch(saved, *saved.defect.host); });
    return std::nullopt;
  }
  const bool has_graph = !saved.test.program.steps.empty();
  const bool is_built_in = has_graph && saved.target_file.empty();
  if (options.targets.empty() && !is_built_in && !exists(saved.target_file)) {
    throw InputError("the finding's target file {} is not there; name it with --target",
                     saved.target_file.string());
  }
  const std::string name = !options.targets.empty() ? options.targets[0]
                           : is_built_in            ? saved.target_name
                                                    : saved.target_file.string();
  if (has_graph && !find_graph_target(name))
    throw InputError("the finding holds a graph, and {} describes a kernel", name);
  run.target(name, setup, [&](CaseRunner& runner) {
    TargetResult result = kerncheck::replay(runner, saved, shrinks);
    if (!is_built_in) result.add_note(files_used(name));
    if (then) then(runner, result);
    return result;
  });
  const auto& findings = run.latest().findings;
  return findings.empty() ? std::nullopt : std::optional(findings[0]);
}

}  // namespace kerncheck::cli
