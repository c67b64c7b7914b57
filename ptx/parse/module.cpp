#include "ptx/parse/module.hpp"

#include <charconv>

#include "core/util/text.hpp"

namespace kerncheck::ptx {

std::optional<Type> parse_type(std::string_view word) {
  using enum Type::Kind;
  static const std::map<std::string_view, Type> types = {
      {"b8", {bits, 8}},           {"b16", {bits, 16}},
      {"b32", {bits, 32}},         {"b64", {bits, 64}},
      {"u8", {unsigned_int, 8}},   {"u16", {unsigned_int, 16}},
      {"u32", {unsigned_int, 32}}, {"u64", {unsigned_int, 64}},
      {"s8", {signed_int, 8}},     {"s16", {signed_int, 16}},
      {"s32", {signed_int, 32}},   {"s64", {signed_int, 64}},
      {"f16", {ieee, 16}},         {"f16x2", {ieee, 32, true}},
      {"bf16", {bfloat, 16}},      {"bf16x2", {bfloat, 32, true}},
      {"f32", {ieee, 32}},         {"f64", {ieee, 64}},
      {"pred", {predicate, 1}}};
  const auto found = types.find(word);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Space> parse_space(std::string_view word) {
  static const std::map<std::string_view, Space> spaces = {
      {"reg", Space::reg},
      {"global", Space::global},
      {"shared", Space::shared},
      {"local", Space::local},
      {"shared::cta", Space::shared},
      {"const", Space::constant},
      {"shared::cluster", Space::shared},  // The address tells which block is meant.
      {"param", Space::param},
      {"param::entry", Space::param},
      {"param::func", Space::param}};
  const auto found = spaces.find(word);
  return found == spaces.end() ? std::nullopt : std::optional(found->second);
}

std::string short_name_of(const std::string& declaration) {
  // The library's demangler gives up on a long name, which still starts with its parts, each after
  // its length.
  if (declaration.starts_with("_Z")) {
    std::string_view part = declaration;
    const char *at = declaration.data() + (declaration.starts_with("_ZN") ? 3 : 2),
               *end = declaration.data() + declaration.size();
    for (size_t length = 0; at < end && std::isdigit(*at) != 0; at += part.size()) {
      at = std::from_chars(at, end, length).ptr;
      part = std::string_view(at, end).substr(0, length);
    }
    return std::string(part);
  }
  std::string outer;
  int depth = 0;
  for (const char c : replace_all(declaration, "(anonymous namespace)", "")) {
    if (c == '(' && depth == 0) break;
    depth += c == '<' ? 1 : 0;
    if (depth == 0) outer += c;
    depth -= c == '>' && depth > 0 ? 1 : 0;
  }
  const std::string name = outer.substr(outer.find_last_of(": ") + 1);
  return name.empty() ? declaration : name;
}

}  // namespace kerncheck::ptx
