#pragma once

#include <filesystem>
#include <string>
#include <unordered_set>
#include <vector>

#include "core/outcome.hpp"

namespace kerncheck {

using Words = std::vector<uint64_t>;

/// Choices that a search keeps for later ones, because their cases were each the first to reach
/// something. An entry is a file named after its contents, so many machines may share a folder.
struct CorpusEntry {
  std::filesystem::path file;
  Words words;
};

/// Throws InputError for a file that holds anything but numbers.
std::vector<CorpusEntry> read_corpus(const std::filesystem::path& folder);
void add_to_corpus(const std::filesystem::path& folder, const Words& words);

/// What cases have reached: the kernel's branches by how often they ran, each dimension's powers of
/// two, and each tensor's regimes and kinds of layout.
class Features {
 public:
  /// Returns whether the case reached something new.
  bool add(const Case& test, const Feedback& feedback);

 private:
  std::vector<uint16_t> branches_;  // For each counter, a bit for each bit length of its values.
  std::unordered_set<std::string> traits_;
};

}  // namespace kerncheck
