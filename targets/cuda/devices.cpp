#include "targets/cuda/devices.hpp"

#include "core/util/error.hpp"

#include "runtime/protocol.hpp"

namespace kerncheck::cuda {

std::unique_ptr<Target> open_on_device(TargetFile file,
                                       const std::shared_ptr<KernelSource>& kernels,
                                       DeviceChoice device) {
  // Under `kerncheck run`, the only GPU is the executor with fewer checks.
  const bool is_under_run =
      device == DeviceChoice::automatic && std::getenv(runtime::kSettingsVariable) != nullptr;
  if (device == DeviceChoice::cpu || device == DeviceChoice::virtual_gpu || is_under_run)
    return make_cpu_target(std::move(file), kernels, "");
  try {
    return make_gpu_target(file, kernels, find_gpu());
  } catch (const Unsupported& reason) {
    if (device == DeviceChoice::gpu) throw Unsupported("no GPU to run on: {}", reason.what());
    return make_cpu_target(std::move(file), kernels, reason.what());
  }
}

}  // namespace kerncheck::cuda
