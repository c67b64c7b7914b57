#include "cli/run.hpp"

namespace kerncheck::cli {

int fuzz(const Options& options) {
  Run run(options.out, options.plan.seed);
  run.target(options.targets[0], options.setup, [&](Examiner& examiner) {
    return run_campaign(examiner, options.plan, run.listener());
  });
  return run.finish();
}

}  // namespace kerncheck::cli
