#include "runs/merge.hpp"

#include <algorithm>
#include <tuple>

#include "fuzz/triage.hpp"

namespace kerncheck {
namespace {

// The finding that says most comes first, and of those the smallest.
auto precedence(const Finding& finding) {
  double size = 0;
  for (const auto& [name, slice] : finding.test.tensors)
    size += static_cast<double>(slice.tensor.size());
  return std::tuple(finding.defect.kind != kinds::kOutOfBounds, finding.intermittent,
                    finding.test.program.steps.size(), size, finding.defect.signature(),
                    finding.test.dims, finding.defect.summary, finding.found_at);
}

std::vector<Finding> distinct(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, {}, precedence);
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    const auto same = std::ranges::find_if(kept, [&](const Finding& known) {
      return known.shows_as(finding.defect.signature()) ||
             finding.shows_as(known.defect.signature()) ||
             (finding.test.program.steps.empty() && same_cause(known, finding));
    });
    if (same == kept.end()) {
      kept.push_back(std::move(finding));
    } else {
      if (!finding.filing.known) same->filing.known.reset();
      absorb(*same, std::move(finding));
    }
  }
  return kept;
}

void add_coverage(TargetResult& into, const TargetResult& other) {
  into.coverage.merge(other.coverage);
  if (into.graphs && other.graphs) into.graphs->merge(*other.graphs);
  into.seconds += other.seconds;
  into.is_unfinished |= other.is_unfinished;
  into.parts.insert(other.parts.begin(), other.parts.end());
  for (const std::string& doubt : other.doubts) into.add_doubt(doubt);
  for (const std::string& note : other.notes) into.add_note(note);
  for (const auto& [file, lines] : other.source_text)
    into.source_text[file].insert(lines.begin(), lines.end());
  if (!other.device.name.empty() && other.device.description != into.device.description)
    into.add_note("some of it ran on " + other.device.description);
  for (const auto& [tool, version] : other.versions) {
    if (into.versions.try_emplace(tool, version).first->second != version)
      into.add_note(fmt::format("some of it ran with {} {}", tool, version));
  }
}

// One run's word that an entry is fixed stands, unless another found it.
void settle_absent(TargetResult& result) {
  std::vector<Absent>& absent = result.absent;
  std::erase_if(absent, [&](const Absent& entry) {
    return std::ranges::any_of(result.findings, [&](const Finding& finding) {
      return finding.shows_as(entry.signature) ||
             (!entry.is_fixed && finding.filing.known == entry.reason);
    });
  });
  std::ranges::sort(
      absent, {}, [](const Absent& entry) { return std::pair(entry.signature, !entry.is_fixed); });
  absent.erase(std::ranges::unique(absent, {}, &Absent::signature).begin(), absent.end());
}

// A target that could not be opened has only a name.
bool belongs_with(const TargetResult& group, const TargetResult& other) {
  const auto key = [](const TargetResult& result) {
    return std::tie(result.device.name, result.contract, result.engine, result.fingerprint,
                    result.only, result.is_replay);
  };
  return group.name == other.name && (other.device.name.empty() || key(group) == key(other));
}

// Each target's findings have names of their own, unless two targets share a name.
void keep_files_apart(RunResult& run) {
  std::set<std::string> taken;
  for (TargetResult& target : run.targets) {
    for (Finding& finding : target.findings) {
      const std::string stem = std::filesystem::path(finding.file_name()).stem();
      for (int copy = 2; !taken.insert(finding.file_name()).second; ++copy)
        finding.filing.file = stem + '-' + std::to_string(copy) + ".json";
    }
  }
}

}  // namespace

void combine(TargetResult& into, TargetResult other) {
  add_coverage(into, other);
  std::ranges::move(other.findings, std::back_inserter(into.findings));
  into.findings = distinct(std::move(into.findings));
}

RunResult merge(std::vector<RunResult> runs) {
  std::set<std::optional<uint64_t>> seeds;
  std::vector<TargetResult> all;
  for (RunResult& run : runs) {
    seeds.insert(run.seed);
    for (TargetResult& target : run.targets) {
      if (target.parts.empty() && run.seed) target.parts.insert({*run.seed});
      all.push_back(std::move(target));
    }
  }
  // Of two reports of the same run, the fuller comes first.
  std::ranges::sort(all, {}, [](const TargetResult& one) {
    return std::tuple(one.name, one.device.name.empty(), one.is_unfinished, -std::ssize(one.parts),
                      -one.coverage.cases, one.parts, one.device.name, one.contract, one.engine,
                      one.fingerprint);
  });
  RunResult merged{seeds.size() == 1 ? *seeds.begin() : std::nullopt};
  for (TargetResult& target : all) {
    const auto group = std::ranges::find_if(
        merged.targets, [&](const TargetResult& one) { return belongs_with(one, target); });
    if (group == merged.targets.end()) {
      merged.targets.push_back(std::move(target));
      continue;
    }
    const bool is_repeat =
        !target.parts.empty() && std::ranges::includes(group->parts, target.parts);
    if (!is_repeat) add_coverage(*group, target);
    std::ranges::move(target.findings, std::back_inserter(group->findings));
    std::ranges::move(target.absent, std::back_inserter(group->absent));
  }
  for (TargetResult& target : merged.targets) {
    target.findings = distinct(std::move(target.findings));
    settle_absent(target);
    target.is_merged = true;
  }
  keep_files_apart(merged);
  return merged;
}

std::vector<std::filesystem::path> find_reports(const std::filesystem::path& folder,
                                                const std::filesystem::path& out) {
  const bool has_own = exists(folder / "report.json");
  if (has_own && !(exists(out) && equivalent(folder, out))) return {folder};
  std::vector<std::filesystem::path> found;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.is_directory() && !entry.is_symlink() && !(exists(out) && equivalent(entry, out)))
      std::ranges::move(find_reports(entry, out), std::back_inserter(found));
  }
  if (found.empty() && has_own) return {folder};
  return found;
}

}  // namespace kerncheck
