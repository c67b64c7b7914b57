#include "ptx/parse/kernel_index.hpp"

#include <algorithm>
#include <vector>

#include <sstream>

namespace kerncheck::ptx {
namespace {

// Just past the brace that closes the first one from `at` on, or past a semicolon before any brace.
size_t end_of_body(std::string_view text, size_t at) {
  for (int depth = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '/' && text.substr(at, 2) == "//") at = std::min(text.find('\n', at), text.size() - 1);
    if (c == '{') ++depth;
    if (c == '}') --depth;
    if (depth == 0 && (c == '}' || (c == ';' && text.substr(at - 1, 1) != "\""))) return at + 1;
  }
  return text.size();
}

}  // namespace

KernelIndex::KernelIndex(std::string text) : text_(std::move(text)) {
  constexpr std::string_view kDirective = ".entry ";
  const std::string_view all = text_;
  for (size_t at = 0; (at = all.find(kDirective, at)) != std::string_view::npos;) {
    const size_t start = all.rfind('\n', at) + 1;
    const size_t name = all.find_first_not_of(' ', at += kDirective.size());
    const std::string_view before = all.substr(start, at - start);
    if (name == std::string_view::npos || before.find_first_of("/\"") != std::string_view::npos)
      continue;
    // Hand-written PTX may have other declarations on the same line.
    const size_t first = start + before.find_last_of(";}") + 1;
    at = end_of_body(all, name);
    if (all[at - 1] != '}') continue;
    kernels_[std::string(all.substr(name, all.find_first_of("( \t\r\n{", name) - name))] = {
        first, at, static_cast<size_t>(std::ranges::count(all.substr(first, at - first), '\n'))};
  }
}

std::string KernelIndex::text_with_only(std::string_view kernel) const {
  std::vector<Place> others;
  for (const auto& [name, place] : kernels_) {
    if (name != kernel) others.push_back(place);
  }
  std::ranges::sort(others, {}, &Place::start);
  std::string text;
  size_t copied = 0;
  for (const Place& place : others) {
    text.append(text_, copied, place.start - copied).append(place.lines, '\n');
    copied = place.end;
  }
  return text.append(text_, copied);
}

std::string without_places_in_inline_asm(const std::string& ptx) {
  std::istringstream lines(ptx);
  std::string kept;
  bool is_inside = false;
  for (std::string line; std::getline(lines, line);) {
    is_inside = line.ends_with("// begin inline asm") ||
                (is_inside && !line.ends_with("// end inline asm"));
    kept += line.substr(
                0, is_inside ? std::min(line.find(".loc\t"), line.find(".loc ")) : line.size()) +
            '\n';
  }
  return kept;
}

}  // namespace kerncheck::ptx
