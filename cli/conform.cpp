#include "cli/run.hpp"
#include "runs/saved.hpp"

namespace kerncheck::cli {

int conform(const Options& options) {
  Options own = options;
  own.plan.engine = Engine::suite;
  own.plan.seed = kSuiteSeed;
  if (options.targets.empty()) {
    for (const std::filesystem::path& file : bundled_targets()) own.targets.push_back(file);
    if (own.corpora.empty()) own.corpora.push_back(bundled_corpus());
  }
  return search(std::move(own));
}

}  // namespace kerncheck::cli
