// The part of reports/fields.hpp that puts a finding into words: its place, case and inputs.

#include <algorithm>
#include <filesystem>

#include "core/util/text.hpp"
#include "reports/fields.hpp"

namespace kerncheck {
namespace {

constexpr int64_t kMaxShown = 8;

std::string describe_site(const Site& site) {
  if (site.file.empty()) return site.thread;
  return fmt::format("{}:{}{}{}", nearby(site.file), site.line, site.thread.empty() ? "" : ", ",
                     site.thread);
}

std::string describe_callers(const Site& site) {
  return join(site.callers, ", from ", [](const SourceLine& call) {
    return fmt::format("{}:{}", nearby(call.file), call.line);
  });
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

std::string describe_judge(Judge judge) {
  std::string name = name_of(judge);
  if (judge == Judge::rerun) return name + ", whose bounds are estimates";
  if (judge == Judge::simulated_rounding)
    return name + ", which is statistical; it was confirmed on fresh inputs";
  return name;
}

void add_host(Fields& fields, const HostContext& host) {
  add_field(fields, "config", host.configuration);
  add_field(fields, "launch", host.launch);
  add_field(fields, "host", join(host.called_from, "\n"));
  add_field(fields, "after", join(host.other_called_from, "\n"));
  add_field(fields, "alloc", join(host.allocated_at, "\n"));
  add_field(fields, "freed", join(host.freed_at, "\n"));
}

void add_graph(Fields& fields, const Finding& finding) {
  add_field(fields, "graph", join(finding.listing, "\n"));
  add_field(fields, "with", join(finding.test.tensors, ", ", [](const auto& entry) {
              const Tensor& tensor = entry.second.tensor;
              return fmt::format("{}: {}{}", entry.first, info(tensor.dtype).name,
                                 bracketed(tensor.shape));
            }));
  add_field(fields, "mode", finding.test.program.mode);
  add_field(fields, "path", finding.path);
  add_field(fields, "shows", finding.printed);
}

}  // namespace

void add_field(Fields& fields, std::string label, std::string text) {
  if (!text.empty()) fields.push_back({std::move(label), std::move(text)});
}

std::string nearby(const std::string& file) {
  const std::string near =
      std::filesystem::path(file).lexically_proximate(std::filesystem::current_path());
  return near.starts_with("..") ? file : near;
}

const char* status_of(const Finding& finding) { return finding.in_report.known ? "KNOWN" : "FAIL"; }

std::string headline(const Finding& finding) {
  return fmt::format("{}{}: {}", finding.intermittent ? "flaky " : "", finding.defect.kind,
                     finding.defect.summary);
}

Fields fields_of(const Finding& finding) {
  const Defect& defect = finding.defect;
  Fields fields;
  if (const auto& reason = finding.in_report.known)
    add_field(fields, "reason", reason->empty() ? "the baseline gives none" : *reason);
  add_field(fields, "at", describe_site(defect.site));
  add_field(fields, "from", describe_callers(defect.site));
  add_field(fields, "and", describe_site(defect.other));
  add_field(fields, "from", describe_callers(defect.other));
  add_field(fields, "case", describe_case(finding));
  if (finding.test.is_giant)
    add_field(fields, "size",
              fmt::format("a real run needs {}; here a sample of its blocks ran",
                          format_bytes(memory_of(finding.test))));
  if (finding.defect.host) add_host(fields, *finding.defect.host);
  if (!finding.listing.empty()) add_graph(fields, finding);
  if (!finding.model_arguments.empty()) add_field(fields, "path", finding.path);
  std::vector<std::string> zeros;
  for (const auto& [name, slice] : finding.test.tensors) {
    if (slice.tensor.bytes.empty() || slice.tensor.period != 0) continue;
    const std::string values = describe_values(name, slice.tensor);
    add_field(fields, "input", values);
    if (values.empty()) zeros.push_back(name);
  }
  if (defect.kind == kinds::kWrongValue || defect.kind == kinds::kLossyReference) {
    if (!zeros.empty()) add_field(fields, "input", "zeros in " + join(zeros));
    add_field(fields, "exact", defect.exact);
    add_field(fields, "first",
              finding.first_error.empty() ? "" : "before shrinking, " + finding.first_error);
    add_field(fields, "judge", describe_judge(defect.judge));
    add_field(fields, "regime", finding.test.regime());
    add_field(fields, "meets", finding.meets == "none" ? "no contract" : finding.meets);
  }
  add_field(fields, "also", join(finding.also_seen_as));
  add_field(fields, "hint", defect.hint);
  return fields;
}

}  // namespace kerncheck
