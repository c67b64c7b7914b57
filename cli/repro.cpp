#include "cli/run.hpp"
#include "core/codec.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

namespace kerncheck::cli {

int repro(const Options& options) {
  const Finding saved = load_finding(options.finding);
  const bool emits = !options.emit.empty();
  if (emits && saved.script.empty())
    throw InputError("--emit takes the finding of a graph, and this one is about a kernel");
  if (emits && !options.emit.ends_with(".py"))
    throw InputError("--emit writes Python, so name a .py file, not {}", options.emit);
  // The saved script needs no framework here, and stands unless the replay has a newer one.
  if (emits) write_file(options.emit, saved.script);
  Run run(options.out, std::nullopt);
  const std::optional<Finding> now = run.replay(saved, options, false);
  if (emits && now) write_file(options.emit, now->script);
  if (emits) fmt::print("wrote {}\n", options.emit);
  return run.finish();
}

}  // namespace kerncheck::cli
