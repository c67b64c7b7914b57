#include "ptx/device/origin.hpp"

#include <algorithm>

namespace kerncheck::ptx {
namespace {

// A launch may have a million races between the same two lines. Past this many explanations, such
// races share one, and so name the threads of the first among them.
constexpr size_t kMaxOwnExplanations = 256;

}  // namespace

void OriginArchive::add(Origin origin, Defect explanation) {
  Record& record = launches_[origin.launch];
  const auto next = static_cast<uint32_t>(record.explanations.size());
  const auto [alike, is_first] =
      record.by_lines.try_emplace(explanation.site.short_name() + explanation.summary, next);
  const bool is_own = is_first || next < kMaxOwnExplanations;
  if (is_own) record.explanations.push_back(std::move(explanation));
  record.origins.emplace_back(origin.computed(), is_own ? next : alike->second);
}

Defect OriginArchive::explain(Origin origin) const {
  origin = origin.computed();
  if (const auto launch = launches_.find(origin.launch); launch != launches_.end()) {
    const Record& record = launch->second;
    const auto found = std::ranges::lower_bound(record.origins, std::pair{origin, uint32_t{0}});
    if (found != record.origins.end() && found->first == origin)
      return record.explanations[found->second];
  }
  return {kinds::kUninitializedRead, "a value that an earlier launch left undefined"};
}

void OriginArchive::keep_only(const std::set<uint32_t>& launches) {
  std::erase_if(launches_, [&](const auto& entry) { return !launches.contains(entry.first); });
}

}  // namespace kerncheck::ptx
