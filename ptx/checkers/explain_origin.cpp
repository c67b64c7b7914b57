// Turns the origin of an undefined value into the words and source lines of a finding.

#include "ptx/checkers/explain_origin.hpp"

#include <fmt/core.h>

namespace kerncheck::ptx {
namespace {

void explain_load(const Region& region, bool from_gap, Defect& defect) {
  const std::string name = (region.space == Space::shared ? "shared " : "") + region.name;
  if (region.buffer) defect.tensor = region.name;
  defect.allocation = region.allocation_address();
  if (from_gap) {
    defect.summary = fmt::format("a value loaded from a gap between the elements of {}", name);
    return;
  }
  defect.summary = fmt::format("a value loaded from {} before it was written", name);
  if (region.buffer) {
    defect.hint = fmt::format("if callers clear {} first, declare init = 0 on it", name);
  } else if (region.allocation && region.allocation->last_store.line > 0) {
    defect.other = region.allocation->last_store;
    defect.hint = fmt::format("an earlier launch stored to {} at {}, and left these bytes out",
                              name, defect.other.short_name());
  }
}

}  // namespace

Defect explain_origin(const LaunchContext& context, const RaceDetector& races, Origin origin,
                      Site used) {
  using Cause = Origin::Cause;
  if (context.memory.is_from_earlier_launch(origin)) {
    Defect defect = context.memory.device().origins().explain(origin);
    if (defect.site.file.empty()) defect.site = std::move(used);
    return defect;
  }
  if (origin.cause == Cause::race) return races.describe(origin.subject);
  Defect defect{kinds::kUninitializedRead, "a variable that was never set", std::move(used)};
  if (origin.cause == Cause::unset) return defect;
  const std::string thread = defect.site.thread;
  defect.site = context.kernel->sites[origin.pc];
  defect.site.thread = thread;
  if (origin.cause == Cause::absent_lane) {
    defect.summary = "a value shuffled from a lane that takes no part";
  } else {
    explain_load(*context.memory.regions()[origin.subject], origin.cause == Cause::gap, defect);
  }
  return defect;
}

void archive_origins(LaunchContext& context, const RaceDetector& races) {
  Device& device = context.memory.device();
  for (const Origin origin : context.memory.stored_origins()) {
    const bool is_unset = origin.cause == Origin::Cause::unset;
    const Site stored = is_unset ? context.kernel->sites[origin.subject] : Site{};
    device.origins().add(origin, explain_origin(context, races, origin, stored));
  }
  device.prune_origins();
}

}  // namespace kerncheck::ptx
