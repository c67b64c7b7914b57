#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace kerncheck {

/// The items, each through `project`, with `separator` between them.
template <class Items, class Project = std::identity>
std::string join(const Items& items, std::string_view separator = ", ", Project project = {}) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += fmt::format("{}{}", before, std::invoke(project, item));
    before = separator;
  }
  return text;
}

/// FNV-1a. Unlike std::hash it is the same in every build, so it can name saved files.
constexpr uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace kerncheck
