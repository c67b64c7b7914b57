#include "targets/cuda/cuda_section.hpp"

#include "core/util/text.hpp"
#include "ptx/device/launch_limits.hpp"
#include "targets/cuda/devices.hpp"
#include "targets/cuda/host_function.hpp"
#include "targets/cuda/nvcc.hpp"
#include "targets/cuda/standalone/program.hpp"
#include "targets/file/values.hpp"
#include "targets/kinds.hpp"

namespace kerncheck {
namespace cuda {
namespace {

class CudaCode : public CodeSection {
 public:
  explicit CudaCode(CudaSection section) : section_(std::move(section)) {}

  [[nodiscard]] std::unique_ptr<Target> open(
      TargetFile file, DeviceChoice device,
      const std::shared_ptr<python::Interpreter>& /*interpreter*/) const override {
    const std::shared_ptr<KernelSource> kernels = single_kernel(section_, file);
    return open_on_device(std::move(file), kernels, device);
  }

  [[nodiscard]] std::filesystem::path source_file() const override { return section_.source; }
  [[nodiscard]] bool has_schedule() const override { return true; }

  [[nodiscard]] std::map<std::string, std::string> versions() const override {
    if (section_.is_ptx()) return {};
    return {{"nvcc", nvcc_version()}};
  }

  [[nodiscard]] std::string standalone_program(const TargetFile& file, const Finding& finding,
                                               const std::function<ExpectedOutputs()>& expected,
                                               const std::filesystem::path& path) const override {
    if (section_.is_ptx()) return CodeSection::standalone_program(file, finding, expected, path);
    if (path.extension() != ".cu")
      throw InputError("--emit writes CUDA for this target, so name a .cu file, not {}",
                       path.string());
    return write_standalone(section_, file, finding, expected, path);
  }

 private:
  CudaSection section_;
};

}  // namespace

void read_launch(const TomlValue& value, CudaSection& cuda) {
  if (const TomlValue* arch = value.find("arch")) {
    cuda.arch = arch->text();
    if (!cuda.arch.starts_with("sm_") || !is_identifier(cuda.arch)) {
      arch->fail(fmt::format("expected a name such as sm_80, not '{}'", cuda.arch));
    }
  }
  const int number = arch_number(cuda.arch);
  cuda.tensor_cores = number < 89 ? "a100" : "h100";
  if (number == 89) cuda.tensor_cores = "ada";
  if (const TomlValue* model = value.find("tensor_cores")) {
    read_choice(*model, {"a100", "ada", "h100"});
    cuda.tensor_cores = model->text();
  }
  cuda.grid = read_extent(value.at("grid"));
}

}  // namespace cuda

std::shared_ptr<const CodeSection> read_cuda_section(const TomlValue& value,
                                                     const std::filesystem::path& folder) {
  if (value.find("function")) return cuda::read_host_function(value, folder);
  value.allow_keys({"source", "kernel", "flags", "arch", "tensor_cores", "grid", "block", "shared",
                    "args", "host_resets"});
  cuda::CudaSection section;
  const TomlValue& source = value.at("source");
  section.source = existing_file(source, folder / source.text());
  section.kernel = value.at("kernel").text();
  section.kernel_where = value.at("kernel").where();
  if (const TomlValue* flags = value.find("flags")) {
    for (const TomlValue& flag : flags->list()) section.flags.push_back(flag.text());
  }
  cuda::read_launch(value, section);
  section.block = read_extent(value.at("block"));
  if (const TomlValue* shared = value.find("shared")) section.shared = read_setting(*shared);
  if (const TomlValue* resets = value.find("host_resets")) {
    section.resets_where = resets->where();
    for (const TomlValue& name : resets->list())
      section.host_resets.push_back(ptx::variable_source_name(name.text()));
  }
  section.args = read_settings(value.at("args"));
  section.args_where = value.at("args").where();
  return std::make_shared<cuda::CudaCode>(std::move(section));
}

}  // namespace kerncheck
