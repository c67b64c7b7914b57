// `kerncheck sweep`: tries a C function on every input.

#include "fuzz/sweep/sweep.hpp"

#include "cli/run.hpp"
#include "core/util/cores.hpp"

namespace kerncheck::cli {

int sweep(const Options& options) {
  const native::UnaryFunction function(options.unary);
  const DirectCall direct{[&] { return function.load(); }, function.signature()};
  Run run(options, std::nullopt);
  run.generated(function.name(), function.target_file(), options.setup, [&](KernelRunner& runner) {
    return kerncheck::sweep(runner, direct, options.jobs.value_or(usable_cores()), run.listener());
  });
  return run.finish();
}

}  // namespace kerncheck::cli
