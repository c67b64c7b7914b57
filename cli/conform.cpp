// `kerncheck conform`: runs the fixed suite on the given targets, or on the bundled ones.

#include "cli/run.hpp"
#include "runs/saved_findings.hpp"

namespace kerncheck::cli {

int conform(const Options& options) {
  Options own = options;
  own.plan.engine = &kSuiteEngine;
  own.plan.seed = kSuiteSeed;
  if (options.targets.empty()) {
    own.has_default_targets = true;
    for (const std::filesystem::path& file : bundled_targets()) own.targets.push_back(file);
    if (own.corpora.empty()) own.corpora.push_back(bundled_corpus());
  }
  return search(std::move(own));
}

}  // namespace kerncheck::cli
