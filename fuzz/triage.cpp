#include "fuzz/triage.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace kerncheck {
namespace {

// How many new specialisations the usual effort pays for.
constexpr double kCompiles = 40;
constexpr int kReplays = 8;

// What a wrong index can lead to, depending on where it happens to land.
bool may_be_wrong_index(const Defect& defect) {
  return defect.kind == kinds::kOutOfBounds || defect.kind == kinds::kUninitializedRead ||
         defect.kind == kinds::kWrongValue || defect.kind == kinds::kUnwrittenOutput;
}

// Shrinking leaves only what the defect needs, so whatever is still unusual is worth a word.
std::string hint_from_case(const Domain& domain, const Case& test) {
  for (const auto& [name, slice] : test.tensors) {
    if (!slice.is_vast()) continue;
    return fmt::format(
        "it takes an offset into {} past 32 bits; widen the index arithmetic, or if "
        "callers never go that far, declare max_span on it",
        name);
  }
  for (const TensorSpec& spec : domain.tensors) {
    const Tensor& tensor = test.tensors.at(spec.name).tensor;
    for (int64_t i = 0; spec.read && !spec.init && i < tensor.size(); ++i) {
      const double value = tensor.value(i);
      if (std::abs(value) < 1e9) continue;
      return fmt::format("it takes {} in {}; if callers never pass that, declare {} on it",
                         format_value(value, spec.dtype), spec.name,
                         std::isfinite(value) ? "a range" : "finite = true");
    }
  }
  return "";
}

}  // namespace

bool shows(Examiner& examiner, const Case& test, const std::string& signature) {
  if (examiner.refuse(test)) return false;
  try {
    const auto defect = examiner.screen(test);
    return defect && defect->signature() == signature;
  } catch (const Unsupported&) {
    return false;
  }
}

std::optional<Finding> triage(Examiner& examiner, const Finding& raw,
                              const std::function<bool()>& should_stop, double effort) {
  const std::string signature = raw.defect.signature();
  Finding finding = raw;
  const auto limit =
      static_cast<double>(examiner.specialisations()) + kCompiles * effort / kShrinkEffort;
  const auto fails = [&](const Case& test) {
    if (should_stop() || examiner.refuse_shapes(test)) return false;
    return (static_cast<double>(examiner.specialisations()) < limit ||
            examiner.is_compiled(test)) &&
           shows(examiner, test, signature);
  };
  finding.test = shrink(examiner.domain(), raw.test, fails, effort);
  const std::optional<Defect> confirmed = examiner.confirm(finding.test);
  if (!confirmed || confirmed->signature() != signature) return std::nullopt;
  finding.defect = *confirmed;
  // One wrong element of one makes no picture.
  if (raw.defect.errors.wrong.size() > confirmed->errors.wrong.size())
    finding.defect.errors = raw.defect.errors;
  if (finding.defect.hint.empty())
    finding.defect.hint = hint_from_case(examiner.domain(), finding.test);
  return finding;
}

bool is_flaky(Examiner& examiner, const Finding& finding) {
  if (examiner.target().is_simulated() || finding.defect.kind == kinds::kHang) return false;
  examiner.target().restart();
  for (int run = 0; run < kReplays; ++run) {
    if (!examiner.confirm(finding.test)) return true;
  }
  return false;
}

std::optional<Finding> with_gaps(Examiner& examiner, const Finding& wrong_value) {
  Finding finding = wrong_value;
  for (const TensorSpec& spec : examiner.domain().tensors) {
    Slice& slice = finding.test.tensors.at(spec.name);
    if (!spec.read || !slice.is_dense()) continue;
    const Shape& shape = slice.tensor.shape;
    slice.layout.strides = spec.strides_for(shape, {}, std::vector<int64_t>(shape.size(), 1));
  }
  if (finding.test == wrong_value.test || examiner.refuse(finding.test)) return std::nullopt;
  const std::optional<Defect> defect = examiner.screen(finding.test);
  if (!defect || defect->kind != kinds::kUninitializedRead) return std::nullopt;
  finding.defect = *defect;
  finding.meets.clear();
  finding.also_seen_as.push_back(wrong_value.defect.signature());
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
  for (const std::string& anchor : other.filing.anchors) {
    if (std::ranges::count(kept.filing.anchors, anchor) == 0) kept.filing.anchors.push_back(anchor);
  }
}

bool same_cause(const Finding& a, const Finding& b) {
  // One missing barrier or wait leaves several pairs of accesses out of order.
  if (!a.defect.other.file.empty() && !b.defect.other.file.empty()) {
    const std::set lines{a.defect.site.short_name(), a.defect.other.short_name()};
    return lines.contains(b.defect.site.short_name()) ||
           lines.contains(b.defect.other.short_name());
  }

  if (!may_be_wrong_index(a.defect) || !may_be_wrong_index(b.defect)) return false;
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
    const Slice& other = b.test.tensors.at(entry.first);
    const auto has_gaps = [](const Slice& slice) {
      return slice.view().span() > slice.tensor.size();
    };
    return has_gaps(entry.second) && has_gaps(other) && entry.second.is_vast() == other.is_vast();
  });
}

}  // namespace kerncheck
