#include "targets/file/values.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace kerncheck {

FormulaSetting read_setting(const TomlValue& value) {
  FormulaSetting result{{.kind = SyntaxNode::Kind::list}, "[...]", value.where()};
  if (value.kind == TomlValue::Kind::list) {
    for (const TomlValue& field : value.children)
      result.value.children.push_back(read_setting(field).value);
  } else {
    result.value = read_formula(value);
    result.text = value.kind == TomlValue::Kind::text ? value.string_value : result.value.text;
    if (value.kind == TomlValue::Kind::flag) result.text = value.flag() ? "true" : "false";
  }
  return result;
}

std::vector<FormulaSetting> read_settings(const TomlValue& value) {
  std::vector<FormulaSetting> result;
  result.reserve(value.list().size());
  for (const TomlValue& item : value.children) result.push_back(read_setting(item));
  return result;
}

std::vector<FormulaSetting> read_extent(const TomlValue& value) {
  if (value.kind != TomlValue::Kind::list) return {read_setting(value)};
  if (value.children.empty() || value.children.size() > 3)
    value.fail("expected one to three sizes");
  return read_settings(value);
}

std::string existing_file(const TomlValue& value, const std::filesystem::path& path) {
  if (!is_regular_file(path)) value.fail("there is no file " + weakly_canonical(path).string());
  return weakly_canonical(path);
}

std::string read_function_name(const TomlValue& value, const std::filesystem::path& folder) {
  std::string name = value.text();
  const size_t colon = name.rfind(':');
  if (colon == std::string::npos) value.fail("expected file.py:name or module:name");
  if (const std::string source = name.substr(0, colon); source.ends_with(".py"))
    name.replace(0, colon, existing_file(value, folder / source));
  return name;
}

size_t read_choice(const TomlValue& value, std::initializer_list<std::string_view> kinds) {
  const auto* const kind = std::ranges::find(kinds, value.text());
  if (kind == kinds.end())
    value.fail(fmt::format("unknown kind '{}'; the kinds are {}", value.text(), join(kinds)));
  return kind - kinds.begin();
}

SyntaxNode read_formula(const TomlValue& value) {
  if (value.kind == TomlValue::Kind::integer || value.kind == TomlValue::Kind::flag)
    return SyntaxNode::of(value.integer_value);
  if (value.kind == TomlValue::Kind::real) return SyntaxNode::of(value.real_value);
  if (value.kind != TomlValue::Kind::text)
    value.fail("expected a number, or an expression in quotes");
  return in_context(value.where() + ": " + value.name,
                    [&] { return parse_expression(value.string_value); });
}

PythonSection read_python(const TomlValue& value, const std::filesystem::path& folder) {
  const bool is_table = value.kind == TomlValue::Kind::table;
  const bool is_reference = value.key == "reference";
  if (is_table && is_reference) value.allow_keys({"function", "arrays", "args", "audit"});
  if (!is_reference) value.allow_keys({"function", "arrays", "args", "compiled_for"});
  const TomlValue& function = is_table ? value.at("function") : value;
  PythonSection python{.function = read_function_name(function, folder), .where = function.where()};

  if (!is_table) return python;
  if (const TomlValue* arrays = value.find("arrays")) {
    python.arrays = arrays->text();
    if (python.arrays != "numpy" && python.arrays != "torch" && python.arrays != "jax") {
      arrays->fail(fmt::format("expected numpy, torch or jax, not '{}'", python.arrays));
    }
  }
  if (const TomlValue* args = value.find("args")) python.args = read_settings(*args);
  if (const TomlValue* audit = value.find("audit")) python.audit = audit->flag();
  if (const TomlValue* dims = value.find("compiled_for")) {
    for (const TomlValue& dim : dims->list()) python.compiled_for.push_back(dim.text());
  }

  return python;
}

}  // namespace kerncheck
