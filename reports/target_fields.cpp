#include <algorithm>
#include <cctype>

#include "core/text.hpp"
#include "reports/fields.hpp"
#include "reports/graph_summary.hpp"
#include "reports/matrix.hpp"

namespace kerncheck {
namespace {

constexpr size_t kUnrunLinesShown = 8;

std::string describe_ulp(const UlpStats& ulp) {
  return fmt::format("max {:.3g} ULP, mean {:.3g}, p99.9 {:.3g}", ulp.max, ulp.mean(), ulp.p999());
}

std::string describe_output(const std::string& name, const OutputStats& stats) {
  const auto share = [&](int64_t count) {
    return 100 * static_cast<double>(count) /
           static_cast<double>(std::max<int64_t>(stats.elements, 1));
  };
  std::string text = fmt::format("{}: {} route", name, stats.route);
  if (!stats.regimes.empty()) text += ", " + describe_ulp(stats.ulp());
  if (stats.widths.count() > 0) {
    text += fmt::format("; median interval {:.3g} ULP wide", stats.widths.quantile(0.5));
  } else if (stats.regimes.empty()) {
    text += fmt::format("; {:.0f}% had one right answer", share(stats.pinned));
  }
  return text + fmt::format("; {:.0f}% unconstrained", share(stats.unconstrained));
}

// The audit's three questions, on the plain inputs where distances in ULP compare best.
void add_audit(Fields& fields, const Coverage& coverage) {
  for (const auto& [name, parity] : coverage.parity) {
    if (!coverage.outputs.contains(name) || !coverage.reference.contains(name)) continue;
    const auto& ours = coverage.outputs.at(name).regimes;
    const auto& theirs = coverage.reference.at(name).regimes;
    if (!ours.contains("normal") || !theirs.contains("normal")) continue;
    const auto line = [](std::string_view what, const UlpStats& ulp) {
      return fmt::format("\n  {:<25}{}, SQNR {:.0f} dB", what, describe_ulp(ulp), ulp.sqnr());
    };
    const bool further = ours.at("normal").noise / ours.at("normal").signal >
                         2 * theirs.at("normal").noise / theirs.at("normal").signal;
    add_field(fields, "audit",
              fmt::format("{} on normal inputs: the candidate is {} from exact than the reference",
                          name, further ? "further" : "no further") +
                  line("candidate from reference", parity) +
                  line("reference from exact", theirs.at("normal")) +
                  line("candidate from exact", ours.at("normal")));
  }
}

std::string describe_lines(const SourceLines& lines) {
  size_t total = 0;
  std::vector<std::string> unrun;
  for (const auto& [file, numbers] : lines) {
    total += numbers.size();
    for (const auto& [number, ran] : numbers) {
      if (!ran) unrun.push_back(Site{file, number}.short_name());
    }
  }
  if (total == 0) return "";
  const size_t count = unrun.size();
  unrun.resize(std::min(count, kUnrunLinesShown));
  return fmt::format("{} of {} with code ran{}{}{}", total - count, total,
                     count > 0 ? "; not " : "", join(unrun), count > unrun.size() ? ", ..." : "");
}

void add_outputs(Fields& fields, const TargetResult& result) {
  const bool is_whole_story = result.engine == "sweep" || result.device.name == "none";
  if (result.verdict() == Verdict::fail && !is_whole_story) return;
  for (const auto& [name, stats] : result.coverage.outputs) {
    add_field(fields, "output", describe_output(name, stats));
    if (is_whole_story) add_field(fields, "worst", stats.ulp().worst);
  }
}

}  // namespace

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string status_of(Verdict verdict) {
  std::string label = name_of(verdict);
  for (char& c : label) c = static_cast<char>(std::toupper(c));
  return label;
}

std::string headline(const TargetResult& result) {
  const int64_t fresh = result.new_findings();
  const int64_t known = std::ssize(result.findings) - fresh;
  const int64_t fixed = std::ranges::count(result.absent, true, &Absent::is_fixed);
  std::string text;
  if (known > 0 || fixed > 0) {
    text = fmt::format("{} new, {} known and {} fixed from ", fresh, known, fixed);
  } else if (fresh > 0) {
    text = counted(fresh, "finding") + " from ";
  }
  text += fmt::format("{} in {:.1f} s", counted(result.coverage.cases, "case"), result.seconds);
  if (const int64_t count = result.coverage.specialisations; count > 0)
    text += ", " + counted(count, "specialisation");
  return result.contract.empty() ? text : text + ", contract " + result.contract;
}

Fields fields_of(const TargetResult& result) {
  Fields fields;
  const Coverage& coverage = result.coverage;
  for (const auto& [signature, reason, is_fixed] : result.absent) {
    add_field(fields, is_fixed ? "fixed" : "unseen",
              fmt::format("{}{}{}{}", signature,
                          is_fixed ? "" : ", but this run cannot tell that it is fixed",
                          reason.empty() ? "" : "; it was known as: ", reason));
  }
  if (result.graphs) {
    for (auto& [name, line] : summarise(*result.graphs, coverage.cases))
      add_field(fields, name, line);
  } else if (result.verdict() == Verdict::pass) {
    add_field(fields, "tried", join(coverage.dims, ", ", [](const auto& entry) {
                const auto [low, high] = entry.second;
                return low == high ? fmt::format("{}={}", entry.first, low)
                                   : fmt::format("{}={}..{}", entry.first, low, high);
              }));
    if (!result.is_replay) add_field(fields, "lines", describe_lines(coverage.lines));
  }
  add_suite(fields, coverage.suite);
  add_outputs(fields, result);
  if (result.engine == "sweep" && result.max_ulp())
    add_field(fields, "max_ulp", fmt::format("{:.3f}", *result.max_ulp()));
  if (!result.reference_arrays.empty()) {
    add_field(
        fields, "oracle",
        fmt::format("{}; the reference got {} arrays", result.oracle, result.reference_arrays));
  }
  add_audit(fields, coverage);
  add_field(fields, "loose", join(result.loosened, "; "));
  for (const auto& [profile, seen] : coverage.deviations) {
    add_field(fields, "deviation",
              fmt::format("the profile {} stores a repeated start at its first visit, so {} "
                          "differed from the sequential model; {}",
                          profile, counted(seen.cases, "case"), seen.example));
  }
  const char* const why = result.verdict() == Verdict::fail ? "note" : "why";
  for (const std::string& reason : result.reasons()) add_field(fields, why, reason);
  for (const std::string& remark : result.remarks()) add_field(fields, "note", remark);
  return fields;
}

Fields setting_of(const TargetResult& result) {
  Fields fields;
  const DeviceInfo& device = result.device;
  if (!device.description.empty())
    add_field(fields, "device", device.name + ": " + device.description);
  add_field(fields, "checks", join(device.checks));
  add_field(fields, "not checked", join(device.not_checked));
  add_field(fields, "versions", join(result.versions, "; ", [](const auto& entry) {
              return entry.first + ' ' + entry.second;
            }));
  std::set<uint64_t> seeds;
  for (const Part& part : result.parts) seeds.insert(part.seed);
  add_field(fields, "seed", join(seeds));
  return fields;
}

}  // namespace kerncheck
