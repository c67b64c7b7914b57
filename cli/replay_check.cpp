// Replays a finding of `kerncheck.check`. Its functions may be closures that depend on all that the
// test has set up, so the test itself is run as far as that check. See python/kerncheck/replay.py.

#include <nlohmann/json.hpp>

#include "cli/run.hpp"
#include "core/results/codec.hpp"
#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "reports/json_report.hpp"
#include "runs/command/command.hpp"
#include "targets/python/link.hpp"

namespace kerncheck::cli {
namespace {

std::string python_for(const HostContext& host, const Options& options) {
  const auto caller = nlohmann::json::parse(host.caller, nullptr, false);
  if (!caller.is_object()) throw InputError("the finding does not say which test made it");
  const std::string used = caller.value("python", "");
  return options.setup.python.empty() && std::filesystem::exists(used)
             ? used
             : python::chosen_python(options.setup.python);
}

}  // namespace

std::string replay_check(Run& run, const Finding& saved, const Options& options) {
  const HostContext& host = *saved.defect.host;
  if (!options.targets.empty()) throw InputError("a finding of kerncheck.check takes no --target");
  if (!exists(saved.target_file))
    throw InputError("{}, which made the finding, is not there", saved.target_file.string());
  const ScratchFolder scratch;
  const std::filesystem::path& folder = scratch.path;
  save_finding(saved, folder / "saved.json");
  // What the test launches on its way to the check is no part of the replay.
  const CommandListener ignoring{[](int, const nlohmann::json& event) {
                                   return event.at("event") == "finding" ||
                                                  event.at("event") == "uphold"
                                              ? std::optional<std::string>("")
                                              : std::nullopt;
                                 },
                                 [](int) {}, [] {}};
  run_on_virtual_gpu({python_for(host, options), "-P", "-m", "kerncheck.replay", folder,
                      options.setup.contract, options.emit.empty() ? "" : "emit"},
                     {.arch = options.setup.arch.value_or(host.arch)}, ignoring);
  run.replays_with(shell_word(options.finding));
  run.judged(saved.target_name, [&] {
    if (!exists(folder / "report.json"))
      throw Unsupported("the check was not reached; use kerncheck run {}", host.command);
    TargetResult result = load_report(folder).targets.at(0);
    if (result.name != saved.target_name)
      throw Unsupported("the check in its place is now one of {}; use kerncheck run {}",
                        result.name, host.command);
    for (Finding& finding : result.findings) {
      if (finding.defect.host) finding.defect.host->command = host.command;
    }
    result.add_note("replayed by the check in " + nearby(saved.target_file) +
                    ", with the saved case first");
    return result;
  });
  return exists(folder / "script.py") ? read_file(folder / "script.py", kMaxFindingMib) : "";
}

}  // namespace kerncheck::cli
