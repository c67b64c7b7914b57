#include "targets/triton/triton_section.hpp"

#include "core/util/text.hpp"
#include "targets/cuda/devices.hpp"
#include "targets/file/values.hpp"
#include "targets/kinds.hpp"
#include "targets/python/python_target.hpp"
#include "targets/triton/triton_kernels.hpp"

namespace kerncheck {
namespace {

class TritonCode : public CodeSection {
 public:
  explicit TritonCode(triton::TritonSection section) : section_(std::move(section)) {}

  [[nodiscard]] std::unique_ptr<Target> open(
      TargetFile file, DeviceChoice device,
      const std::shared_ptr<python::Interpreter>& interpreter) const override {
    interpreter_ = interpreter;
    const auto kernels = triton::open(section_, file, interpreter);
    return cuda::open_on_device(std::move(file), kernels, device);
  }

  [[nodiscard]] std::filesystem::path source_file() const override {
    return PythonSection{section_.function}.source_file();
  }
  [[nodiscard]] bool has_schedule() const override { return true; }

  [[nodiscard]] std::string standalone_program(const TargetFile& file, const Finding& finding,
                                               const std::function<ExpectedOutputs()>& expected,
                                               const std::filesystem::path& path) const override {
    return python::write_script(triton::describe_launch(section_, file, finding.test, interpreter_),
                                file, finding, expected(), path);
  }

 private:
  triton::TritonSection section_;
  mutable std::shared_ptr<python::Interpreter> interpreter_;  // The one that it was opened with.
};

}  // namespace

std::shared_ptr<const CodeSection> read_triton_section(const TomlValue& value,
                                                       const std::filesystem::path& folder) {
  value.allow_keys(
      {"function", "arch", "tensor_cores", "grid", "num_warps", "num_stages", "args", "env"});
  const TomlValue& function = value.at("function");
  triton::TritonSection section{.function = read_function_name(function, folder),
                                .where = function.where()};
  cuda::read_launch(value, section.launch);
  if (const TomlValue* warps = value.find("num_warps")) section.warps = read_setting(*warps);
  if (const TomlValue* stages = value.find("num_stages")) section.stages = read_setting(*stages);
  if (const TomlValue* env = value.find("env")) {
    if (env->kind != TomlValue::Kind::table)
      env->fail(R"(expected a table, such as { NAME = "value" })");
    for (const TomlValue& item : env->children) {
      if (!is_identifier(item.key)) item.fail("expected the name of an environment variable");
      section.env[item.key] = item.text();
    }
  }
  const TomlValue* args = value.find("args");
  section.launch.args_where = args ? args->where() : value.where();
  if (args && args->kind != TomlValue::Kind::table) section.args = read_settings(*args);
  for (size_t i = 0; args && args->kind == TomlValue::Kind::table && i < args->children.size();
       ++i) {
    section.args.push_back(read_setting(args->children[i]));
    section.names.push_back(args->children[i].key);
  }
  return std::make_shared<TritonCode>(std::move(section));
}

}  // namespace kerncheck
