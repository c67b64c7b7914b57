#include "targets/target.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "targets/cuda/devices.hpp"
#include "targets/cuda/nvcc.hpp"

namespace kerncheck {

std::unique_ptr<Target> open_target(TargetFile file, DeviceChoice device) {
  cuda::Kernel kernel(file);
  if (device == DeviceChoice::cpu) {
    return cuda::make_cpu_target(std::move(file), std::move(kernel), "");
  }
  try {
    return cuda::make_gpu_target(file, kernel, cuda::find_gpu());
  } catch (const Unsupported& reason) {
    if (device == DeviceChoice::gpu) throw Unsupported("no GPU to run on: {}", reason.what());
    return cuda::make_cpu_target(std::move(file), std::move(kernel), reason.what());
  }
}

std::vector<Facility> survey_machine() {
  const auto survey = [](const char* name, const auto& describe) -> Facility {
    try {
      return {name, true, describe()};
    } catch (const Unsupported& reason) {
      return {name, false, reason.what()};
    }
  };
  const auto checks = [](const DeviceInfo& device) {
    return fmt::format("{}; checks {}", device.description, join(device.checks));
  };
  return {survey("nvcc", cuda::describe_nvcc),
          survey("cpu", [&] { return checks(cuda::cpu_device()); }),
          survey("gpu", [&] { return checks(cuda::gpu_device(cuda::find_gpu())); })};
}

}  // namespace kerncheck
