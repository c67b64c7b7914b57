// `kerncheck repro`: runs a saved finding again, and can write it as a standalone program.

#include "cli/run.hpp"
#include "core/results/codec.hpp"
#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "reports/terminal.hpp"

namespace kerncheck::cli {
namespace {

constexpr uintmax_t kMaxProgramMib = 1024;

std::string checksum_mark(const std::string& file) {
  return fmt::format("{} Checksum of the text above: ", file.ends_with(".py") ? "#" : "//");
}

std::string with_checksum(const std::string& text, const std::string& file) {
  return fmt::format("{}{}{:016x}\n", text, checksum_mark(file), stable_hash(text));
}

void require_emittable(const Finding& saved, const std::string& file) {
  const bool is_graph = !saved.script.empty();
  if (is_graph && !file.ends_with(".py"))
    throw InputError("--emit writes Python for a graph, so name a .py file, not {}", file);
  if (!file.ends_with(".cu") && !file.ends_with(".py"))
    throw InputError(
        "--emit writes a .cu file for a CUDA kernel, and a .py file for all else, not {}", file);
  if (!std::filesystem::exists(file)) return;
  // A slip of the hand must not cost the user's own source, nor their edits to a reproducer. One
  // from a release has no checksum, and a script's first comment may wrap anywhere.
  const std::string text = read_file(file, kMaxProgramMib);
  if (const size_t mark = text.rfind(checksum_mark(file)); mark != std::string::npos) {
    if (text == with_checksum(text.substr(0, mark), file)) return;
    throw InputError("{} has been edited since --emit wrote it; name another file", file);
  }
  if (replace_all(text, "\n# ", " ")
          .find(is_graph ? ". Exits 1 while that is so.\n" : "return repro::main(") ==
      std::string::npos)
    throw InputError("{} exists, and --emit did not write it; name another file", file);
}

}  // namespace

int repro(const Options& options) {
  const Finding saved = load_finding(options.finding);
  const bool emits = !options.emit.empty();
  if (emits) require_emittable(saved, options.emit);
  // The saved script needs no framework here, and stands unless the replay has a newer one.
  std::string text = saved.script;
  if (emits && !text.empty()) write_file(options.emit, with_checksum(text, options.emit));
  Run run(options, std::nullopt);
  if (saved.defect.host && !saved.defect.host->caller.empty()) {
    text = replay_check(run, saved, options);
  } else {
    replay(run, saved, options, false, [&](CaseRunner& runner, const TargetResult& result) {
      if (emits && result.doubts.empty()) {
        text = runner.standalone_program(result.findings.empty() ? saved : result.findings[0],
                                         options.emit);
      }
    });
  }
  if (emits && !text.empty()) write_file(options.emit, with_checksum(text, options.emit));
  if (emits)
    fmt::print("{} {}\n", text.empty() ? "could not write" : "wrote", printable(options.emit));
  return run.finish();
}

}  // namespace kerncheck::cli
