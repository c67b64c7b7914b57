#include "fuzz/case_runner.hpp"

#include "fuzz/graphs/graph_runner.hpp"
#include "fuzz/kernels/kernel_runner.hpp"

namespace kerncheck {

std::unique_ptr<CaseRunner> open_runner(const std::string& target, const TargetOptions& options) {
  if (auto graphs = find_graph_target(target))
    return std::make_unique<GraphRunner>(std::move(*graphs), options);
  return std::make_unique<KernelRunner>(target_path(target), options);
}

}  // namespace kerncheck
