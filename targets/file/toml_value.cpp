#include "targets/file/toml_value.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "core/util/files.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

using Kind = TomlValue::Kind;

constexpr int kMaxDepth = 16;
// toml++ bounds nested values but not dotted keys, which it walks by recursion.
constexpr size_t kMaxDotsInLine = 1000;

TomlValue convert(const toml::node& node, TomlValue value, int depth) {
  value.line = std::max(static_cast<int>(node.source().begin.line), 1);
  if (depth > kMaxDepth) value.fail(fmt::format("values may nest at most {} deep", kMaxDepth));
  if (const auto* table = node.as_table()) {
    std::vector<std::pair<const toml::key*, const toml::node*>> entries;
    for (const auto& [key, child] : *table) entries.emplace_back(&key, &child);
    std::ranges::sort(entries, [](const auto& a, const auto& b) {
      return a.first->source().begin < b.first->source().begin;
    });
    for (const auto& [key, child] : entries) {
      const std::string word(key->str());
      const std::string name = value.name.empty() ? word : value.name + '.' + word;
      value.children.push_back(
          convert(*child, {.key = word, .name = name, .file = value.file}, depth + 1));
    }
  } else if (const auto* list = node.as_array()) {
    value.kind = Kind::list;
    for (const toml::node& child : *list) {
      const std::string name = fmt::format("{}[{}]", value.name, value.children.size());
      value.children.push_back(convert(child, {.name = name, .file = value.file}, depth + 1));
    }
  } else if (const auto* text = node.as_string()) {
    value.kind = Kind::text;
    value.string_value = text->get();
    const auto breaks = static_cast<int>(std::ranges::count(value.string_value, '\n'));
    value.first_text_line = std::max(static_cast<int>(node.source().end.line) - breaks, value.line);
  } else if (const auto* integer = node.as_integer()) {
    value.kind = Kind::integer;
    value.integer_value = integer->get();
    value.real_value = static_cast<double>(value.integer_value);
  } else if (const auto* real = node.as_floating_point()) {
    value.kind = Kind::real;
    value.real_value = real->get();
  } else {
    value.kind = node.is_boolean() ? Kind::flag : Kind::date;
    value.integer_value = node.value_or(false) ? 1 : 0;
  }
  return value;
}

}  // namespace

TomlValue TomlValue::read(const std::filesystem::path& path, uintmax_t max_mib) {
  return parse(read_file(path, max_mib), path);
}

TomlValue TomlValue::parse(const std::string& contents, const std::filesystem::path& path) {
  for (size_t dots = 0; const char c : contents) {
    dots = c == '\n' ? 0 : dots + (c == '.' ? 1 : 0);
    if (dots > kMaxDotsInLine)
      throw InputError("{}: a line has over {} dots", path.string(), kMaxDotsInLine);
  }
  try {
    return convert(toml::parse(contents), {.file = path.string()}, 0);
  } catch (const toml::parse_error& error) {
    throw InputError("{}:{}: not valid UTF-8 TOML: {}", path.string(), error.source().begin.line,
                     error.description());
  }
}

void TomlValue::fail(std::string_view cause) const {
  throw InputError("{}: {}{}{}", where(), name, name.empty() ? "" : ": ", cause);
}

const std::string& TomlValue::text() const {
  if (kind != Kind::text) fail("expected a string in quotes");
  return string_value;
}

int64_t TomlValue::integer() const {
  if (kind != Kind::integer) fail("expected a whole number");
  return integer_value;
}

int64_t TomlValue::positive() const {
  if (integer() < 1) fail("expected a number above zero");
  return integer_value;
}

double TomlValue::real() const {
  if (kind != Kind::integer && kind != Kind::real) fail("expected a number");
  return real_value;
}

bool TomlValue::flag() const {
  if (kind != Kind::flag) fail("expected true or false");
  return integer_value != 0;
}

const std::vector<TomlValue>& TomlValue::list() const {
  if (kind != Kind::list) fail("expected a list in [brackets]");
  return children;
}

const std::vector<TomlValue>& TomlValue::entries() const {
  if (kind != Kind::table) fail("expected a table, as in { key = value }");
  return children;
}

void TomlValue::allow_keys(const std::vector<std::string_view>& keys) const {
  for (const TomlValue& entry : entries()) {
    if (std::ranges::count(keys, entry.key) != 0) continue;
    throw InputError("{}: unknown key '{}'{}; the keys there are {}", entry.where(), entry.key,
                     name.empty() ? " at the top level" : " in " + name, join(keys));
  }
}

const TomlValue* TomlValue::find(std::string_view wanted) const {
  const auto found = std::ranges::find(entries(), wanted, &TomlValue::key);
  return found == children.end() ? nullptr : &*found;
}

const TomlValue& TomlValue::at(std::string_view wanted) const {
  const TomlValue* found = find(wanted);
  if (!found) fail(fmt::format("the key '{}' is missing", wanted));
  return *found;
}

std::string in_quotes(const std::string& text) {
  return '"' +
         join(text, "",
              [](unsigned char c) {
                return c < ' ' || c == 0x7f || c == '"' || c == '\\'
                           ? fmt::format("\\u{:04x}", c)
                           : std::string(1, static_cast<char>(c));
              }) +
         '"';
}

}  // namespace kerncheck
