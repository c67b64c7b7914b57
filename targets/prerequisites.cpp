#include "targets/prerequisites.hpp"

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "targets/cuda/devices.hpp"
#include "targets/cuda/nvcc.hpp"
#include "targets/python/interpreter.hpp"

namespace kerncheck {

std::vector<Prerequisite> survey_machine() {
  const auto survey = [](const char* name, const auto& describe) -> Prerequisite {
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
          survey("gpu", [&] { return checks(cuda::gpu_device(cuda::find_gpu())); }),
          survey("python", [] { return python::Interpreter().survey(); })};
}

}  // namespace kerncheck
