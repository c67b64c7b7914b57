// `kerncheck judge`: judges tensors that were saved elsewhere.

#include "cli/run.hpp"
#include "fuzz/kernels/recorded_tensors.hpp"

namespace kerncheck::cli {

int judge(const Options& options) {
  const TargetFile file = read_target_file(options.targets[0]);
  Run run(options, std::nullopt);
  run.judged(file.name, [&] {
    return judge_recording(file, options.setup, [&](const Domain& domain) {
      return read_recording(domain, options.tensors, *options.setup.interpreter);
    });
  });
  return run.finish();
}

}  // namespace kerncheck::cli
