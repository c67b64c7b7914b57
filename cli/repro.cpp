#include "cli/run.hpp"

namespace kerncheck::cli {

int repro(const Options& options) {
  Run run(options.out, std::nullopt);
  run.replay(options, false);
  return run.finish();
}

}  // namespace kerncheck::cli
