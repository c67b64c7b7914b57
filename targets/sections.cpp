#include "targets/sections.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace kerncheck {
namespace {

using Kind = TomlValue::Kind;

Setting setting(const TomlValue& value) {
  Setting result{{.kind = Syntax::Kind::list}, "[...]", value.where()};
  if (value.kind == Kind::list) {
    for (const TomlValue& field : value.children)
      result.value.children.push_back(setting(field).value);
  } else {
    result.value = formula(value);
    result.text = value.kind == Kind::text ? value.string_value : result.value.text;
    if (value.kind == Kind::flag) result.text = value.flag() ? "true" : "false";
  }
  return result;
}

std::vector<Setting> settings(const TomlValue& value) {
  std::vector<Setting> result;
  result.reserve(value.list().size());
  for (const TomlValue& item : value.children) result.push_back(setting(item));
  return result;
}

std::vector<Setting> read_extent(const TomlValue& value) {
  if (value.kind != Kind::list) return {setting(value)};
  if (value.children.empty() || value.children.size() > 3)
    value.fail("expected one to three sizes");
  return settings(value);
}

std::string existing_file(const TomlValue& value, const std::filesystem::path& path) {
  if (!is_regular_file(path)) value.fail("there is no file " + weakly_canonical(path).string());
  return weakly_canonical(path);
}

std::string function_name(const TomlValue& value, const std::filesystem::path& folder) {
  std::string name = value.text();
  const size_t colon = name.rfind(':');
  if (colon == std::string::npos) value.fail("expected file.py:name or module:name");
  if (const std::string source = name.substr(0, colon); source.ends_with(".py"))
    name.replace(0, colon, existing_file(value, folder / source));
  return name;
}

void read_launch(const TomlValue& value, CudaSection& cuda) {
  if (const TomlValue* arch = value.find("arch")) {
    cuda.arch = arch->text();
    if (!cuda.arch.starts_with("sm_") || !is_identifier(cuda.arch)) {
      arch->fail(fmt::format("expected a name such as sm_80, not '{}'", cuda.arch));
    }
  }
  // Of the two, only the H100 has the fp8 instructions that came with sm_89.
  cuda.tensor_cores = std::strtol(&cuda.arch[3], nullptr, 10) < 89 ? "a100" : "h100";
  if (const TomlValue* model = value.find("tensor_cores")) {
    kind_of(*model, {"a100", "h100"});
    cuda.tensor_cores = model->text();
  }
  cuda.grid = read_extent(value.at("grid"));
}

}  // namespace

size_t kind_of(const TomlValue& value, std::initializer_list<std::string_view> kinds) {
  const auto* const kind = std::ranges::find(kinds, value.text());
  if (kind == kinds.end())
    value.fail(fmt::format("unknown kind '{}'; the kinds are {}", value.text(), join(kinds)));
  return kind - kinds.begin();
}

Syntax formula(const TomlValue& value) {
  if (value.kind == Kind::integer || value.kind == Kind::flag)
    return Syntax::of(value.integer_value);
  if (value.kind == Kind::real) return Syntax::of(value.real_value);
  if (value.kind != Kind::text) value.fail("expected a number, or an expression in quotes");
  return in_context(value.where() + ": " + value.name,
                    [&] { return parse_expression(value.string_value); });
}

CudaSection read_cuda(const TomlValue& value, const std::filesystem::path& folder) {
  value.allow_keys(
      {"source", "kernel", "flags", "arch", "tensor_cores", "grid", "block", "shared", "args"});
  CudaSection cuda;
  const TomlValue& source = value.at("source");
  cuda.source = existing_file(source, folder / source.text());
  cuda.kernel = value.at("kernel").text();
  cuda.kernel_where = value.at("kernel").where();
  if (const TomlValue* flags = value.find("flags")) {
    for (const TomlValue& flag : flags->list()) cuda.flags.push_back(flag.text());
  }
  read_launch(value, cuda);
  cuda.block = read_extent(value.at("block"));
  if (const TomlValue* shared = value.find("shared")) cuda.shared = setting(*shared);
  cuda.args = settings(value.at("args"));
  cuda.args_where = value.at("args").where();
  return cuda;
}

TritonSection read_triton(const TomlValue& value, const std::filesystem::path& folder,
                          CudaSection& launch) {
  value.allow_keys(
      {"function", "arch", "tensor_cores", "grid", "num_warps", "num_stages", "args", "env"});
  const TomlValue& function = value.at("function");
  TritonSection triton{.function = function_name(function, folder), .where = function.where()};
  read_launch(value, launch);
  if (const TomlValue* warps = value.find("num_warps")) triton.warps = setting(*warps);
  if (const TomlValue* stages = value.find("num_stages")) triton.stages = setting(*stages);
  if (const TomlValue* env = value.find("env")) {
    if (env->kind != Kind::table) env->fail(R"(expected a table, such as { NAME = "value" })");
    for (const TomlValue& item : env->children) {
      if (!is_identifier(item.key)) item.fail("expected the name of an environment variable");
      triton.env[item.key] = item.text();
    }
  }
  const TomlValue* args = value.find("args");
  launch.args_where = args ? args->where() : value.where();
  if (args && args->kind != Kind::table) triton.args = settings(*args);
  for (size_t i = 0; args && args->kind == Kind::table && i < args->children.size(); ++i) {
    triton.args.push_back(setting(args->children[i]));
    triton.names.push_back(args->children[i].key);
  }
  return triton;
}

NativeSection read_native(const TomlValue& value, const std::filesystem::path& folder) {
  value.allow_keys({"library", "function", "signature", "args", "returns"});
  const TomlValue& library = value.at("library");
  NativeSection native{library.text(), value.at("function").text()};
  // A bare name that is not beside the file is left to the system's loader.
  if (native.library.find('/') != std::string::npos || exists(folder / native.library)) {
    native.library = existing_file(library, folder / native.library);
  }
  if (const TomlValue* signature = value.find("signature")) native.signature = signature->text();
  if (const TomlValue* returns = value.find("returns")) native.returns = returns->text();
  native.args = settings(value.at("args"));
  native.where = value.where();
  return native;
}

PythonSection read_python(const TomlValue& value, const std::filesystem::path& folder) {
  const bool is_table = value.kind == Kind::table;
  const bool is_reference = value.key == "reference";
  if (is_table && is_reference) value.allow_keys({"function", "arrays", "args", "audit"});
  if (!is_reference) value.allow_keys({"function", "arrays", "args", "compiled_for"});
  const TomlValue& function = is_table ? value.at("function") : value;
  PythonSection python{.function = function_name(function, folder), .where = function.where()};

  if (!is_table) return python;
  if (const TomlValue* arrays = value.find("arrays")) {
    python.arrays = arrays->text();
    if (python.arrays != "numpy" && python.arrays != "torch" && python.arrays != "jax") {
      arrays->fail(fmt::format("expected numpy, torch or jax, not '{}'", python.arrays));
    }
  }
  if (const TomlValue* args = value.find("args")) python.args = settings(*args);
  if (const TomlValue* audit = value.find("audit")) python.audit = audit->flag();
  if (const TomlValue* dims = value.find("compiled_for")) {
    for (const TomlValue& dim : dims->list()) python.compiled_for.push_back(dim.text());
  }

  return python;
}

}  // namespace kerncheck
