#include "fuzz/engines/corpus.hpp"

#include <bit>
#include <sstream>

#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"

namespace kerncheck {

static constexpr std::string_view kChoicesEnding = ".choices";

std::vector<CorpusEntry> read_corpus(const std::filesystem::path& folder) {
  std::vector<CorpusEntry> entries;
  for (const std::filesystem::path& file : files_under(folder, kChoicesEnding)) {
    std::istringstream text;
    try {
      text.str(read_file(file, 1));
    } catch (const InputError&) {
      if (exists(file)) throw;
      continue;  // Another run has just found it needless.
    }
    Words words;
    for (uint64_t word = 0; text >> word;) words.push_back(word);
    if (!text.eof()) throw InputError("{} must hold only whole numbers", file.string());
    entries.push_back({file, std::move(words)});
  }
  return entries;
}

void add_to_corpus(const std::filesystem::path& folder, const Words& words) {
  const std::string text = join(words, " ") + '\n';
  write_file(folder / fmt::format("{:016x}{}", stable_hash(text), kChoicesEnding), text);
}

bool SeenFeatures::add(const Case& test, const CoverageFeedback& feedback) {
  bool is_new = false;
  branches_.resize(feedback.counters.size());
  for (size_t i = 0; i < branches_.size(); ++i) {
    const int bit = feedback.counters[i] == 0 ? 0 : 1 << std::bit_width(feedback.counters[i]);
    is_new |= (branches_[i] & bit) != bit;
    branches_[i] |= bit;
  }
  const size_t before = traits_.size();
  for (const auto& [name, size] : test.dims)
    traits_.insert(fmt::format("{} {}", name, std::bit_width(static_cast<uint64_t>(size))));
  for (const auto& [name, slice] : test.tensors) {
    traits_.insert(name + ' ' + slice.regime);
    traits_.insert(fmt::format("{} {} {} {}", name, slice.layout.start != 0, slice.is_dense(),
                               slice.is_vast()));
  }
  return is_new || traits_.size() > before;
}

}  // namespace kerncheck
