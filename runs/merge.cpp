#include "runs/merge.hpp"

#include <algorithm>
#include <tuple>

#include "fuzz/search/dedup.hpp"

namespace kerncheck {
namespace {

// Of two findings with one cause, the first in this order is kept. An access out of bounds says
// more than its symptoms, a steady finding more than a flaky one, and a small case more than a
// large.
auto precedence(const Finding& finding) {
  double size = 0;
  for (const auto& [name, slice] : finding.test.tensors)
    size += static_cast<double>(slice.tensor.size());
  return std::tuple(finding.defect.kind != kinds::kOutOfBounds, finding.intermittent,
                    finding.test.program.steps.size(), size, finding.defect.signature(),
                    finding.test.dims, finding.defect.summary, finding.found_at);
}

std::vector<Finding> deduplicate(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, {}, precedence);
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    const auto same = std::ranges::find_if(kept, [&](const Finding& known) {
      return known.shows_as(finding.defect.signature()) ||
             finding.shows_as(known.defect.signature()) || same_cause(known, finding);
    });
    if (same == kept.end()) {
      kept.push_back(std::move(finding));
    } else {
      if (!finding.in_report.known) same->in_report.known.reset();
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

// A baseline entry is fixed if one run showed that it is, and no run found the bug.
void merge_unseen_entries(TargetResult& result) {
  std::vector<UnseenBaselineEntry>& absent = result.absent;
  std::erase_if(absent, [&](const UnseenBaselineEntry& entry) {
    return std::ranges::any_of(result.findings, [&](const Finding& finding) {
      return finding.shows_as(entry.signature) ||
             (!entry.is_fixed && finding.in_report.known == entry.reason);
    });
  });
  std::ranges::sort(absent, {}, [](const UnseenBaselineEntry& entry) {
    return std::pair(entry.signature, !entry.is_fixed);
  });
  absent.erase(std::ranges::unique(absent, {}, &UnseenBaselineEntry::signature).begin(),
               absent.end());
}

// Whether two results can be merged. A target that could not be opened has only a name, and joins
// any result of that name.
bool can_merge(const TargetResult& group, const TargetResult& other) {
  const auto key = [](const TargetResult& result) {
    return std::tie(result.device.name, result.contract, result.engine, result.fingerprint,
                    result.only, result.is_replay);
  };
  return group.name == other.name && (other.device.name.empty() || key(group) == key(other));
}

// A finding's file is named after its target and signature, so two results of one target that were
// not merged can claim the same file.
void make_file_names_unique(RunResult& run) {
  std::set<std::string> taken;
  for (TargetResult& target : run.targets) {
    for (Finding& finding : target.findings) {
      const std::string stem = std::filesystem::path(finding.file_name()).stem();
      for (int copy = 2; !taken.insert(finding.file_name()).second; ++copy)
        finding.in_report.file = stem + '-' + std::to_string(copy) + ".json";
    }
  }
}

}  // namespace

void combine(TargetResult& into, TargetResult other) {
  add_coverage(into, other);
  std::ranges::move(other.findings, std::back_inserter(into.findings));
  into.findings = deduplicate(std::move(into.findings));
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
  // Of two reports of the same run, the fuller comes first. The key holds all that keeps two
  // results apart, so that the order of `runs` cannot show in the merge.
  std::ranges::sort(all, {}, [](const TargetResult& one) {
    return std::tuple(one.name, one.device.name.empty(), one.is_unfinished, -std::ssize(one.parts),
                      -one.coverage.cases, one.parts, one.device.name, one.contract, one.engine,
                      one.fingerprint, one.only, one.is_replay, one.device.description);
  });
  RunResult merged{seeds.size() == 1 ? *seeds.begin() : std::nullopt};
  for (TargetResult& target : all) {
    const auto group = std::ranges::find_if(
        merged.targets, [&](const TargetResult& one) { return can_merge(one, target); });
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
    target.findings = deduplicate(std::move(target.findings));
    merge_unseen_entries(target);
    target.is_merged = true;
  }
  make_file_names_unique(merged);
  return merged;
}

std::vector<std::filesystem::path> find_reports(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> found;
  std::set<std::filesystem::path> seen;
  for (std::vector open{folder}; !open.empty();) {
    const std::filesystem::path next = std::move(open.back());
    open.pop_back();
    if (!seen.insert(canonical(next)).second) continue;
    const bool has_report = exists(next / "report.json");
    if (has_report) found.push_back(next);
    for (const auto& entry : std::filesystem::directory_iterator(next)) {
      if (entry.is_directory() && !(has_report && entry.path().filename() == "shards"))
        open.push_back(entry);
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace kerncheck
