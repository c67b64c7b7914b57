#include "cli/run.hpp"
#include "core/codec.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "fuzz/standalone/program.hpp"
#include "reports/terminal.hpp"

namespace kerncheck::cli {
namespace {

constexpr uintmax_t kMaxProgramMib = 1024;

void require_emittable(const Finding& saved, const std::string& file) {
  const bool is_graph = !saved.script.empty();
  if (is_graph && !file.ends_with(".py"))
    throw InputError("--emit writes Python for a graph, so name a .py file, not {}", file);
  if (!is_graph && !file.ends_with(".cu"))
    throw InputError(
        "--emit writes a program only for a CUDA kernel or a graph; for a CUDA kernel, name a .cu "
        "file, not {}",
        file);
  // A slip of the hand must not cost the kernel's own source.
  if (!is_graph && std::filesystem::exists(file) &&
      read_file(file, kMaxProgramMib).find("return repro::main(") == std::string::npos)
    throw InputError("{} exists, and --emit did not write it; name another file", file);
}

}  // namespace

int repro(const Options& options) {
  const Finding saved = load_finding(options.finding);
  const bool emits = !options.emit.empty();
  if (emits) require_emittable(saved, options.emit);
  // The saved script needs no framework here, and stands unless the replay has a newer one.
  std::string text = saved.script;
  if (emits && !text.empty()) write_file(options.emit, text);
  Run run(options, std::nullopt);
  const std::optional<Finding> now =
      replay(run, saved, options, false, [&](Examiner& examiner, const TargetResult& result) {
        if (emits && result.doubts.empty()) {
          text = standalone_program(examiner, result.findings.empty() ? saved : result.findings[0],
                                    options.emit);
        }
      });
  if (now && !now->script.empty()) text = now->script;
  if (emits && !text.empty()) write_file(options.emit, text);
  if (emits)
    fmt::print("{} {}\n", text.empty() ? "could not write" : "wrote", printable(options.emit));
  return run.finish();
}

}  // namespace kerncheck::cli
