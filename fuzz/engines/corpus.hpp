#pragma once

#include <filesystem>
#include <string>
#include <unordered_set>
#include <vector>

#include "core/results/outcome.hpp"

namespace kerncheck {

/// A sequence of choices, from which the generator makes a case; see generators/choices.hpp.
using Words = std::vector<uint64_t>;

/// One file of a corpus. It holds choices that a search kept for later searches, because their case
/// was the first to reach something. The file is named after its contents, so many machines may
/// share a folder.
struct CorpusEntry {
  std::filesystem::path file;
  Words words;
};

/// Throws InputError for a file that holds anything but numbers.
std::vector<CorpusEntry> read_corpus(const std::filesystem::path& folder);
void add_to_corpus(const std::filesystem::path& folder, const Words& words);

/// Decides which cases are worth keeping in a corpus, by remembering what cases have reached so
/// far: the kernel's branches by how often they ran, each dimension's powers of two, and each
/// tensor's regimes and kinds of layout.
class SeenFeatures {
 public:
  /// Returns whether the case reached something new.
  bool add(const Case& test, const CoverageFeedback& feedback);

 private:
  std::vector<uint16_t> branches_;  // For each counter, a bit for each bit length of its values.
  std::unordered_set<std::string> traits_;
};

}  // namespace kerncheck
