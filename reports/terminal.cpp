#include "reports/terminal.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>

#include "core/text.hpp"
#include "reports/graph_summary.hpp"

namespace kerncheck {
namespace {

constexpr int64_t kMaxShown = 8;

std::string field(std::string_view name, std::string_view text) {
  return text.empty() ? "" : fmt::format("  {:<6} {}\n", name, text);
}

std::string describe_site(const Site& site) {
  if (site.file.empty()) return site.thread;
  const auto near = std::filesystem::path(site.file)
                        .lexically_proximate(std::filesystem::current_path())
                        .string();
  return fmt::format("{}:{}{}{}", near.starts_with("..") ? site.file : near, site.line,
                     site.thread.empty() ? "" : ", ", site.thread);
}

std::string describe_case(const Finding& finding) {
  std::vector<std::string> parts;
  if (!finding.test.dims.empty()) parts.push_back(describe(finding.test.dims));
  for (const auto& [name, slice] : finding.test.tensors) {
    if (slice.layout.start != 0)
      parts.push_back(fmt::format("{} starts at element {}", name, slice.layout.start));
    if (!slice.is_dense())
      parts.push_back(fmt::format("{} has strides {}", name, bracketed(slice.layout.strides)));
  }
  if (finding.test.schedule != 0)
    parts.push_back(fmt::format("schedule {}", finding.test.schedule));
  const bool shrunk = finding.found_at != finding.test.dims;
  return join(parts) + (shrunk ? fmt::format(" (shrunk from {})", describe(finding.found_at)) : "");
}

// A short tensor in full; a long one as its commonest value and the exceptions. Nothing for zeros.
std::string describe_values(const std::string& name, const Tensor& tensor) {
  const auto show = [&](int64_t i) { return format_value(tensor.value(i), tensor.dtype); };
  if (std::ranges::all_of(tensor.bytes, [](uint8_t byte) { return byte == 0; })) return "";
  if (tensor.shape.empty()) return fmt::format("{} = {}", name, show(0));
  std::vector<std::string> parts;
  if (tensor.size() <= kMaxShown) {
    for (int64_t i = 0; i < tensor.size(); ++i) parts.push_back(show(i));
    return fmt::format("{} = [{}]", name, join(parts));
  }
  std::map<uint64_t, std::pair<int64_t, int64_t>> counts;  // How often, and one place.
  for (int64_t i = 0; i < tensor.size(); ++i)
    counts[tensor.bits(i)] = {counts[tensor.bits(i)].first + 1, i};
  const auto& [common, use] =
      *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  if (2 * use.first < tensor.size()) {
    for (int64_t i = 0; i < kMaxShown / 2; ++i) parts.push_back(show(i));
    return fmt::format("{} = [{}, ...], of shape {}", name, join(parts), bracketed(tensor.shape));
  }
  for (int64_t i = 0; i < tensor.size() && std::ssize(parts) < kMaxShown / 2; ++i) {
    if (tensor.bits(i) == common) continue;
    parts.push_back(
        fmt::format("{}{} = {}", name, bracketed(coordinates(tensor.shape, i)), show(i)));
  }
  const int64_t more = tensor.size() - use.first - std::ssize(parts);
  return fmt::format("{} is all {}{}{}{}", name, show(use.second), parts.empty() ? "" : " but ",
                     join(parts), more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string format_graph(const Finding& finding) {
  const Program& program = finding.test.program;
  const std::string leaves = join(finding.test.tensors, ", ", [](const auto& entry) {
    const Tensor& tensor = entry.second.tensor;
    return fmt::format("{}: {}{}", entry.first, info(tensor.dtype).name, bracketed(tensor.shape));
  });
  return field("graph", join(finding.listing, "\n         ")) + field("with", leaves) +
         field("mode", program.mode) + field("path", finding.path) +
         field("shows", finding.printed);
}

std::string format_finding(const Finding& finding, const std::string& rerun) {
  const Defect& defect = finding.defect;
  std::string text =
      fmt::format("FAIL  {}  {}: {}\n", finding.target_name, defect.kind, defect.summary);
  text += field("at", describe_site(defect.site)) + field("and", describe_site(defect.other)) +
          field("case", describe_case(finding));
  if (!finding.listing.empty()) text += format_graph(finding);
  std::vector<std::string> zeros;
  for (const auto& [name, slice] : finding.test.tensors) {
    const std::string values = describe_values(name, slice.tensor);
    text += field("input", values);
    if (values.empty() && !slice.tensor.bytes.empty()) zeros.push_back(name);
  }
  if (defect.kind == kinds::kWrongValue || defect.kind == kinds::kLossyReference) {
    if (!zeros.empty()) text += field("input", "zeros in " + join(zeros));
    text += field("regime", finding.test.regime());
    text += field("meets", finding.meets == "none" ? "no contract" : finding.meets);
  }
  return text + field("also", join(finding.also_seen_as)) + field("hint", defect.hint) +
         field("rerun", rerun);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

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
std::string format_audit(const Coverage& coverage) {
  std::string text;
  for (const auto& [name, parity] : coverage.parity) {
    const auto& ours = coverage.outputs.at(name).regimes;
    const auto& theirs = coverage.reference.at(name).regimes;
    if (!ours.contains("normal") || !theirs.contains("normal")) continue;
    const auto line = [](std::string_view what, const UlpStats& ulp) {
      return fmt::format("           {:<25}{}, SQNR {:.0f} dB\n", what, describe_ulp(ulp),
                         ulp.sqnr());
    };
    const bool further = ours.at("normal").noise / ours.at("normal").signal >
                         2 * theirs.at("normal").noise / theirs.at("normal").signal;
    text +=
        field("audit",
              fmt::format("{} on normal inputs: the candidate is {} from exact than the reference",
                          name, further ? "further" : "no further"));
    text += line("candidate from reference", parity) +
            line("reference from exact", theirs.at("normal")) +
            line("candidate from exact", ours.at("normal"));
  }
  return text;
}

}  // namespace

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::iscntrl(c) && c != '\n' && c != '\t'; }, '?');
  return text;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) ||
           std::string_view("_-./+:=@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  return "'" + join(text, "", [](char c) { return c == '\'' ? "'\\''" : std::string(1, c); }) + "'";
}

std::string format_device(const TargetResult& result) {
  const DeviceInfo& device = result.device;
  return printable(fmt::format("device {}: {}\n  checks       {}\n  not checked  {}\n", device.name,
                               device.description, join(device.checks), join(device.not_checked)));
}

std::string format_progress(const TargetResult& result) {
  const auto cases = result.coverage.cases;
  return fmt::format("{:.1f} s  {}  {:.0f}/s  {}", result.seconds, counted(cases, "case"),
                     static_cast<double>(cases) / std::max(result.seconds, 1e-3),
                     counted(std::ssize(result.findings), "finding"));
}

std::string format_result(const TargetResult& result,
                          const std::function<std::string(const Finding&)>& rerun) {
  std::string text;
  for (const Finding& finding : result.findings) text += format_finding(finding, rerun(finding));
  const Verdict verdict = result.verdict();
  std::string label = name_of(verdict);
  for (char& c : label) c = static_cast<char>(std::toupper(c));
  text += fmt::format(
      "{}  {}  {}{} in {:.1f} s", label, result.name,
      verdict == Verdict::fail ? counted(std::ssize(result.findings), "finding") + " from " : "",
      counted(result.coverage.cases, "case"), result.seconds);
  if (const int64_t count = result.coverage.specialisations; count > 0)
    text += ", " + counted(count, "specialisation");
  text += result.contract.empty() ? "\n" : fmt::format(", contract {}\n", result.contract);
  if (result.graphs) {
    for (const auto& [name, line] : summarise(*result.graphs, result.coverage.cases))
      text += field(name, line);
    text += format_tag_table(*result.graphs);
  } else if (verdict == Verdict::pass) {
    text += field("tried", join(result.coverage.dims, ", ", [](const auto& entry) {
                    const auto [low, high] = entry.second;
                    return low == high ? fmt::format("{}={}", entry.first, low)
                                       : fmt::format("{}={}..{}", entry.first, low, high);
                  }));
  }
  for (const auto& [name, stats] : result.coverage.outputs) {
    const bool is_whole_story = result.engine == "sweep" || result.device.name == "none";
    if (verdict == Verdict::fail && !is_whole_story) continue;
    text += field("output", describe_output(name, stats));
    if (is_whole_story) text += field("worst", stats.ulp().worst);
  }
  if (result.engine == "sweep" && result.max_ulp())
    text += fmt::format("  max_ulp {:.3f}\n", *result.max_ulp());
  if (!result.reference_arrays.empty()) {
    text += field("oracle", fmt::format("{}; the reference got {} arrays", result.oracle,
                                        result.reference_arrays));
  }
  text += format_audit(result.coverage) + field("loose", join(result.loosened, "; "));
  for (const auto& [profile, seen] : result.coverage.deviations) {
    text += field("deviation",
                  fmt::format("the profile {} stores a repeated start at its first visit, so {} "
                              "differed from the sequential model; {}",
                              profile, counted(seen.cases, "case"), seen.example));
  }
  for (const std::string& doubt : result.doubts)
    text += field(verdict == Verdict::fail ? "note" : "why", doubt);
  for (const std::string& note : result.notes) text += field("note", note);
  return printable(text);
}

}  // namespace kerncheck
