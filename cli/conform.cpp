#include <set>

#include "cli/run.hpp"
#include "core/error.hpp"
#include "fuzz/replay.hpp"

namespace kerncheck::cli {

int conform(const Options& options) {
  const bool bundled = options.targets.empty();
  const auto files =
      bundled ? bundled_targets()
              : std::vector<std::filesystem::path>(options.targets.begin(), options.targets.end());
  const auto corpus =
      bundled && options.corpus.empty() ? bundled_corpus() : std::filesystem::path(options.corpus);
  for (std::set<std::string> names; const auto& file : files) {
    if (!names
             .insert(find_graph_subject(file) ? file.stem().string()
                                              : read_target_file(target_path(file)).name)
             .second) {
      throw InputError("two targets are called {}, and their findings would collide",
                       file.stem().string());
    }
  }
  Run run(options.out, kSuiteSeed);
  for (const auto& file : files) {
    options.setup.interpreter->restart();  // Two targets may each have a module of one name.
    const auto work = [&](auto& examiner) {
      return kerncheck::conform(examiner, corpus, run.listener());
    };
    if (const auto subject = find_graph_subject(file)) {
      run.target(*subject, options.setup, work);
    } else {
      run.target(file, options.setup, work);
    }
    if (interrupted()) break;
  }
  return run.finish();
}

}  // namespace kerncheck::cli
