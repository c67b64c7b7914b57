#include "core/results/finding.hpp"

#include <array>

#include "core/util/text.hpp"

namespace kerncheck {

const char* name_of(Judge judge) {
  return std::array{"", "intervals", "float64 rerun",
                    "simulated rounding"}[static_cast<size_t>(judge)];
}

std::string Site::short_name() const {
  if (file.empty()) return "";
  return fmt::format("{}:{}", std::filesystem::path(file).filename().string(), line);
}

std::string Defect::signature() const {
  // For these kinds the line is only a pointer, and varies between cases with the same cause.
  const bool by_line = !site.file.empty() && kind != kinds::kWrongValue &&
                       kind != kinds::kLossyReference && kind != kinds::kUnwrittenOutput &&
                       kind != kinds::kHang;
  // Inductor names each file that it generates by a hash of its text, which changes with the
  // shapes.
  const bool is_generated = site.file.find("/virtual-sm_") != std::string::npos &&
                            site.file.find("/inductor/") != std::string::npos;
  const std::string line = is_generated ? "inductor" : site.short_name();
  const std::string place = !culprit.empty() ? culprit : by_line ? line : tensor;
  return place.empty() ? kind : fmt::format("{}:{}", kind, place);
}

bool Finding::shows_as(const std::string& signature) const {
  return defect.signature() == signature || std::ranges::count(also_seen_as, signature) > 0;
}

std::string Finding::file_name() const {
  if (!in_report.file.empty()) return in_report.file;
  const uint64_t hash = stable_hash(target_name + '\n' + defect.signature());
  return fmt::format("{}-{:08x}.json", defect.kind, static_cast<uint32_t>(hash ^ (hash >> 32)));
}

}  // namespace kerncheck
