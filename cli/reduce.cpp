// `kerncheck reduce`: shrinks a saved finding further.

#include "cli/run.hpp"
#include "core/results/codec.hpp"

namespace kerncheck::cli {

int reduce(const Options& options) {
  Run run(options, std::nullopt);
  const std::optional<Finding> smaller = replay(run, load_finding(options.finding), options, true);
  if (smaller && options.out.empty()) save_finding(*smaller, options.finding);
  return run.finish();
}

}  // namespace kerncheck::cli
