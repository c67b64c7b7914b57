#include "runs/source_excerpts.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <fstream>

#include "core/util/text.hpp"

namespace kerncheck {
namespace {

constexpr int kContextLines = 3;
constexpr size_t kMaxQuotedBytes = 400;

// A file's lines, indexed by line number, so element 0 is a placeholder. A missing file has no
// lines.
std::vector<std::string> source_lines(const std::string& file) {
  std::vector<std::string> lines(1);
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return lines;
  std::ifstream text(file);
  for (std::string line; std::getline(text, line);) {
    std::erase(line, '\r');
    lines.push_back(line.substr(line.starts_with("\xef\xbb\xbf") ? 3 : 0));
  }
  return lines;
}

// "race:k.cu:21" becomes "race:k.cu:#3fa0c2d1", if one of the finding's own files is k.cu.
std::string anchor_for(const Finding& finding, const std::string& signature) {
  const size_t colon = signature.rfind(':') + 1;
  int number = 0;
  std::from_chars(signature.data() + colon, signature.data() + signature.size(), number);
  for (const Site* site : {&finding.defect.site, &finding.defect.other}) {
    if (site->file.empty() || !signature.ends_with(':' + Site{site->file, number}.short_name()))
      continue;
    std::vector<std::string> lines = source_lines(site->file);
    if (number < 1 || number >= std::ssize(lines)) break;
    for (std::string& line : lines)
      std::erase_if(line, [](unsigned char c) { return std::isspace(c); });
    const auto earlier = std::count(lines.begin(), lines.begin() + number, lines[number]);
    return fmt::format("{}#{:08x}", signature.substr(0, colon),
                       stable_hash(fmt::format("{} {}", earlier, lines[number])) >> 32);
  }
  return signature;
}

}  // namespace

std::vector<std::string> anchors_of(const Finding& finding) {
  const Defect& defect = finding.defect;
  std::vector<std::string> signatures = finding.also_seen_as;
  signatures.insert(signatures.begin(), defect.signature());
  // Either of a race's two accesses may be the one that another run names.
  if (!defect.other.file.empty())
    signatures.push_back(defect.kind + ':' + defect.other.short_name());
  std::vector<std::string> anchors;
  for (const std::string& signature : signatures) {
    const std::string anchor = anchor_for(finding, signature);
    if (std::ranges::count(anchors, anchor) == 0) anchors.push_back(anchor);
  }
  return anchors;
}

void quote_sources(TargetResult& result) {
  SourceLines wanted = result.coverage.lines;
  for (const Finding& finding : result.findings) {
    for (const Site* site : {&finding.defect.site, &finding.defect.other}) {
      if (site->line > 0) wanted[site->file][site->line] = true;
    }
  }
  for (const auto& [file, numbers] : wanted) {
    const std::vector<std::string> lines = source_lines(file);
    for (int number = 1; number < std::ssize(lines); ++number) {
      const auto near = numbers.lower_bound(number - kContextLines);
      if (near != numbers.end() && near->first <= number + kContextLines)
        result.source_text[file][number] = lines[number].substr(0, kMaxQuotedBytes);
    }
  }
}

}  // namespace kerncheck
