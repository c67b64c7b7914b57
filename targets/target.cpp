#include "targets/target.hpp"

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "targets/cuda/devices.hpp"
#include "targets/cuda/nvcc.hpp"
#include "targets/native/native_target.hpp"
#include "targets/packed_target.hpp"
#include "targets/python/python_target.hpp"
#include "targets/triton/triton_kernels.hpp"

namespace kerncheck {

namespace {

constexpr uintmax_t kMaxCodeMib = 4096;

std::unique_ptr<Target> on_device(TargetFile file,
                                  const std::shared_ptr<cuda::KernelSource>& kernels,
                                  DeviceChoice device) {
  if (device == DeviceChoice::cpu) return cuda::make_cpu_target(std::move(file), kernels, "");
  try {
    return cuda::make_gpu_target(file, kernels, cuda::find_gpu());
  } catch (const Unsupported& reason) {
    if (device == DeviceChoice::gpu) throw Unsupported("no GPU to run on: {}", reason.what());
    return cuda::make_cpu_target(std::move(file), kernels, reason.what());
  }
}

}  // namespace

std::unique_ptr<Target> open_target(TargetFile file, DeviceChoice device,
                                    std::shared_ptr<python::Interpreter> interpreter) {
  if (!file.python && !file.native && !file.triton && file.cuda.source.empty()) {
    throw InputError("{}:1: there is no kernel to run; add [cuda], [triton], [native] or [python]",
                     proximate(file.path).string());
  }
  if (!interpreter) interpreter = std::make_shared<python::Interpreter>();
  return open_packed(std::move(file), [&](TargetFile seen) {
    if (seen.python) return python::open(std::move(seen), device, interpreter);
    if (seen.native) return native::open(std::move(seen), device);
    const auto kernels = seen.triton ? triton::open(seen, interpreter) : cuda::open(seen);
    return on_device(std::move(seen), kernels, device);
  });
}

std::map<std::string, std::string> Target::versions() const {
  if (file_.cuda.source.empty() || file_.cuda.source.extension() == ".ptx") return {};
  return {{"nvcc", cuda::nvcc_version()}};
}

std::string Target::fingerprint() const {
  const auto file_of = [](const auto& section) {
    return section ? section->function.substr(0, section->function.rfind(':')) : "";
  };
  std::vector<std::filesystem::path> files{file_.path,
                                           file_.cuda.source,
                                           file_of(file_.python),
                                           file_of(file_.triton),
                                           file_of(file_.reference),
                                           file_.native ? file_.native->library : ""};
  SourceLines lines;
  add_lines(lines);
  for (const auto& [header, numbers] : lines) files.emplace_back(header);
  return fingerprint_of(files);
}

std::string fingerprint_of(const std::vector<std::filesystem::path>& files) {
  std::set<uint64_t> hashes;
  for (const std::filesystem::path& file : files) {
    std::error_code ignored;
    if (!is_regular_file(file, ignored)) continue;
    std::string text = read_file(file, kMaxCodeMib);
    std::erase(text, '\r');
    hashes.insert(stable_hash(text));
  }
  return fmt::format("{:016x}", stable_hash(join(hashes)));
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
