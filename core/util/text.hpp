#pragma once

// Small string helpers: joining a list, replacing, and a stable hash.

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

inline std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

/// FNV-1a. Unlike std::hash it is the same in every build, so it can name saved files.
constexpr uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

/// A relative error to two digits, as in "12%" or "3e-07".
inline std::string format_share(double share) {
  if (share >= 1) return fmt::format("{:.0f}%", 100 * share);
  return share < 1e-4 ? fmt::format("{:.2g}", share)
                      : fmt::format("{:.2g}%", std::min(100 * share, 99.0));
}

/// Such as "4.0 GiB".
inline std::string format_bytes(double bytes) {
  return bytes < 0x1p30 ? fmt::format("{:.1f} MiB", bytes / 0x1p20)
                        : fmt::format("{:.1f} GiB", bytes / 0x1p30);
}

}  // namespace kerncheck
