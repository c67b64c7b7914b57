#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/util/error.hpp"

namespace kerncheck {

/// A value in a TOML file that knows its name and line, so that every error can give both.
struct TomlValue {
  enum class Kind : uint8_t { table, list, text, integer, real, flag, date };

  Kind kind = Kind::table;
  std::string key;
  std::string name;  ///< "tensors.x.shape"
  std::string file;
  int line = 1;
  int first_text_line = 1;  ///< Where a string's contents begin.
  std::string string_value;
  int64_t integer_value = 0;
  double real_value = 0;
  std::vector<TomlValue> children;  ///< In the order of the file.

  static TomlValue read(const std::filesystem::path& path, uintmax_t max_mib);
  static TomlValue parse(const std::string& contents, const std::filesystem::path& path);

  [[nodiscard]] std::string where() const { return fmt::format("{}:{}", file, line); }
  [[noreturn]] void fail(std::string_view cause) const;

  // Each of these throws InputError if the value is of another kind.
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] int64_t positive() const;
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] const std::vector<TomlValue>& list() const;
  [[nodiscard]] const std::vector<TomlValue>& entries() const;

  void allow_keys(const std::vector<std::string_view>& keys) const;
  [[nodiscard]] const TomlValue* find(std::string_view wanted) const;
  [[nodiscard]] const TomlValue& at(std::string_view wanted) const;
};

/// A string as TOML writes it.
std::string in_quotes(const std::string& text);

}  // namespace kerncheck
