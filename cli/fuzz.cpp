#include "cli/run.hpp"

namespace kerncheck::cli {

static constexpr double kDefaultSeconds = 10;

int fuzz(const Options& options) {
  Options own = options;
  if (!own.plan.runs && !own.plan.seconds) own.plan.seconds = kDefaultSeconds;
  return search(std::move(own));
}

}  // namespace kerncheck::cli
