#include "core/finding.hpp"

#include "core/text.hpp"

namespace kerncheck {

std::string Site::short_name() const {
  if (file.empty()) return "";
  return fmt::format("{}:{}", std::filesystem::path(file).filename().string(), line);
}

std::string Defect::signature() const {
  // For these kinds the line is only a pointer, and varies between cases with the same cause.
  const bool by_line = !site.file.empty() && kind != kinds::kWrongValue &&
                       kind != kinds::kLossyReference && kind != kinds::kUnwrittenOutput &&
                       kind != kinds::kHang;
  const std::string place = !culprit.empty() ? culprit : by_line ? site.short_name() : tensor;
  return place.empty() ? kind : fmt::format("{}:{}", kind, place);
}

bool Finding::shows_as(const std::string& signature) const {
  return defect.signature() == signature || std::ranges::count(also_seen_as, signature) > 0;
}

std::string Finding::file_name() const {
  if (!filing.file.empty()) return filing.file;
  const uint64_t hash = stable_hash(target_name + '\n' + defect.signature());
  return fmt::format("{}-{:08x}.json", defect.kind, static_cast<uint32_t>(hash ^ (hash >> 32)));
}

}  // namespace kerncheck
