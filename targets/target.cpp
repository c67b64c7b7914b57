#include "targets/target.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "targets/cuda/devices.hpp"
#include "targets/cuda/nvcc.hpp"
#include "targets/native/native_target.hpp"
#include "targets/packed_target.hpp"
#include "targets/python/python_target.hpp"

namespace kerncheck {

namespace {

std::unique_ptr<Target> open_cuda(TargetFile file, DeviceChoice device) {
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

}  // namespace

std::unique_ptr<Target> open_target(TargetFile file, DeviceChoice device,
                                    std::shared_ptr<python::Interpreter> interpreter) {
  if (!file.python && !file.native && file.cuda.source.empty()) {
    throw InputError("{}:1: there is no kernel to run; add [cuda], [native] or [python]",
                     proximate(file.path).string());
  }
  if (!interpreter) interpreter = std::make_shared<python::Interpreter>();
  return open_packed(std::move(file), [&](TargetFile seen) {
    if (seen.python) return python::open(std::move(seen), device, interpreter);
    return seen.native ? native::open(std::move(seen), device) : open_cuda(std::move(seen), device);
  });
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
          survey("gpu", [&] { return checks(cuda::gpu_device(cuda::find_gpu())); }),
          survey("python", [] { return python::Interpreter().survey(); })};
}

}  // namespace kerncheck
