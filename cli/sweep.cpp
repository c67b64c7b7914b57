#include "cli/run.hpp"

namespace kerncheck::cli {

int sweep(const Options& options) {
  const auto [text, name] = describe_unary(options.unary);
  Run run(options, std::nullopt);
  run.generated(name, text, options.setup,
                [&](Examiner& examiner) { return kerncheck::sweep(examiner, run.listener()); });
  return run.finish();
}

}  // namespace kerncheck::cli
