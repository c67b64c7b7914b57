#include "fuzz/search/dedup.hpp"

#include <algorithm>
#include <set>

#include "core/graphs/culprit.hpp"

namespace kerncheck {
namespace {

auto find_by_signature(std::vector<Finding>& findings, const std::string& signature) {
  return std::ranges::find(findings, signature,
                           [](const Finding& one) { return one.defect.signature(); });
}

// What a wrong index can lead to, depending on where it happens to land.
bool may_be_wrong_index(const Defect& defect) {
  return defect.kind == kinds::kOutOfBounds || defect.kind == kinds::kUninitializedRead ||
         defect.kind == kinds::kWrongValue || defect.kind == kinds::kUnwrittenOutput;
}

}  // namespace

void put_finding(std::vector<Finding>& findings, Finding finding) {
  const auto known = find_by_signature(findings, finding.defect.signature());
  (known == findings.end() ? findings.emplace_back() : *known) = std::move(finding);
}

std::optional<Finding> take_finding(std::vector<Finding>& findings, const std::string& signature) {
  const auto known = find_by_signature(findings, signature);
  if (known == findings.end()) return std::nullopt;
  Finding finding = std::move(*known);
  findings.erase(known);
  return finding;
}

void absorb(Finding& kept, Finding other) {
  // An access out of bounds says more than what came of it.
  if (other.defect.kind == kinds::kOutOfBounds && kept.defect.kind != kinds::kOutOfBounds)
    std::swap(kept, other);
  std::set symptoms(kept.also_seen_as.begin(), kept.also_seen_as.end());
  symptoms.insert(other.also_seen_as.begin(), other.also_seen_as.end());
  symptoms.insert(other.defect.signature());
  symptoms.erase(kept.defect.signature());
  kept.also_seen_as.assign(symptoms.begin(), symptoms.end());
  for (const std::string& anchor : other.in_report.anchors) {
    if (std::ranges::count(kept.in_report.anchors, anchor) == 0)
      kept.in_report.anchors.push_back(anchor);
  }
}

bool is_same_overflow(const Finding& a, const Finding& b) {
  const auto overflow_in = [](const Finding& one) {
    const size_t end = one.defect.hint.find(" overflows 32 bits");
    return one.test.is_giant && end != std::string::npos ? one.defect.hint.substr(0, end) : "";
  };
  return !overflow_in(a).empty() && overflow_in(a) == overflow_in(b);
}

bool same_cause(const Finding& a, const Finding& b) {
  if (!a.test.program.steps.empty() || !b.test.program.steps.empty())
    return is_same_graph_bug(a.defect.signature(), b.defect.signature());
  if (!a.model_arguments.empty()) return false;
  // One missing barrier or wait leaves several pairs of accesses out of order.
  if (!a.defect.other.file.empty() && !b.defect.other.file.empty()) {
    const std::set lines{a.defect.site.short_name(), a.defect.other.short_name()};
    return lines.contains(b.defect.site.short_name()) ||
           lines.contains(b.defect.other.short_name());
  }

  if (!may_be_wrong_index(a.defect) || !may_be_wrong_index(b.defect)) return false;
  // An offset that wraps leaves its tensor at one size, and comes round into it at a larger one.
  if (is_same_overflow(a, b)) return true;
  const auto is_access = [](const Defect& defect) {
    return !defect.site.file.empty() &&
           (defect.kind == kinds::kOutOfBounds || defect.kind == kinds::kUninitializedRead);
  };
  if (is_access(a.defect) && is_access(b.defect) &&
      a.defect.site.short_name() == b.defect.site.short_name()) {
    return true;
  }
  // Otherwise they are one if both need the same kind of stride on the same tensor.
  return std::ranges::any_of(a.test.tensors, [&](const auto& entry) {
    if (!b.test.tensors.contains(entry.first)) return false;
    const TensorSlice& other = b.test.tensors.at(entry.first);
    const auto has_gaps = [](const TensorSlice& slice) {
      return slice.view().span() > slice.tensor.size();
    };
    return has_gaps(entry.second) && has_gaps(other) && entry.second.is_vast() == other.is_vast();
  });
}

}  // namespace kerncheck
