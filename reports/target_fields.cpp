// The part of reports/fields.hpp that puts a target's result into words: its verdict, coverage and
// accuracy.

#include <algorithm>
#include <cctype>

#include "core/util/text.hpp"
#include "reports/fields.hpp"
#include "reports/graph_summary.hpp"
#include "reports/matrix.hpp"
#include "reports/models/model_fields.hpp"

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

// For `verify`: how far the candidate is from the reference, and how far each is from the exact
// result. Only the `normal` regime is shown, where distances in ULP compare best.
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

std::string describe_power(const std::string& name, const Power& power) {
  const auto describe = [](const Sensitivity& seen) {
    return fmt::format("{}{}{}{}", format_share(seen.error), seen.sizes.empty() ? "" : " at ",
                       seen.sizes, seen.is_statistical ? " (by simulated rounding)" : "");
  };
  const Sensitivity *best = power.best(), *largest = power.largest();
  if (!best) return "";
  return fmt::format("{}: would have caught a relative error of {}{}", name, describe(*best),
                     largest == best ? "" : ", and of " + describe(*largest));
}

void add_outputs(Fields& fields, const TargetResult& result) {
  // A failed search has seen too little for its accuracy to matter, unlike `sweep` and `judge`.
  const bool is_exhaustive = result.engine == "sweep" || !result.device.runs_code();
  if (result.verdict() == Verdict::fail && !is_exhaustive) return;
  for (const auto& [name, stats] : result.coverage.outputs) {
    add_field(fields, "output", describe_output(name, stats));
    if (const auto power = result.coverage.power.find(name);
        power != result.coverage.power.end() && result.verdict() == Verdict::pass)
      add_field(fields, "power", describe_power(name, power->second));
    if (is_exhaustive) add_field(fields, "worst", stats.ulp().worst);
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
  const int64_t fixed = std::ranges::count(result.absent, true, &UnseenBaselineEntry::is_fixed);
  std::string text;
  if (known > 0 || fixed > 0) {
    text = fmt::format("{} new, {} known and {} fixed from ", fresh, known, fixed);
  } else if (fresh > 0) {
    text = counted(fresh, "finding") + " from ";
  }
  const int64_t cases = result.coverage.cases;
  if (result.engine == "run" && cases == 0)
    return text + (result.findings.empty() || result.findings[0].test.tensors.empty()
                       ? "the host's calls"
                       : "kerncheck.check");
  const std::string ran = result.engine == "run"
                              ? fmt::format("{} launch{}", cases, cases == 1 ? "" : "es")
                              : counted(cases, result.model ? "layer" : "case");
  text += fmt::format("{} in {:.1f} s", ran, result.seconds);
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
  } else if (result.model) {
    add_model_fields(fields, *result.model);
  } else if (result.verdict() == Verdict::pass) {
    add_field(fields, "tried", join(coverage.dims, ", ", [](const auto& entry) {
                const auto [low, high] = entry.second;
                return low == high ? fmt::format("{}={}", entry.first, low)
                                   : fmt::format("{}={}..{}", entry.first, low, high);
              }));
    if (const GiantCoverage& giant = coverage.giant; giant.cases > 0) {
      add_field(
          fields, "giant",
          fmt::format(
              "{} sampled, up to {} at {}: {} blocks ran, and {} of their results were judged",
              giant.cases, format_bytes(giant.largest_bytes), describe(giant.largest), giant.blocks,
              giant.judged));
    }
    if (!result.is_replay) add_field(fields, "lines", describe_lines(coverage.lines));
  }
  add_suite_counts(fields, coverage.suite);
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

Fields environment_of(const TargetResult& result) {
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
  for (const ShardRun& part : result.parts) seeds.insert(part.seed);
  add_field(fields, "seed", join(seeds));
  return fields;
}

}  // namespace kerncheck
