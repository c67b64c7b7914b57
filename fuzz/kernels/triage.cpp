#include "fuzz/kernels/triage.hpp"

#include <algorithm>
#include <cmath>

#include "core/util/error.hpp"
#include "fuzz/search/dedup.hpp"

namespace kerncheck {
namespace {

// How many new specialisations the usual effort pays for.
// A whole function compiles several kernels for each.
constexpr double kCompiles = 40, kCompilesOfFunction = 16;
// How many cases one attempt costs where it takes simulated runs, on fresh inputs too.
constexpr double kStatisticalCost = 20;
constexpr int kReplays = 8;

// Shrinking leaves only what the defect needs, so whatever is still unusual is worth a word.
std::string hint_from_case(const Domain& domain, const Case& test) {
  for (const auto& [name, slice] : test.tensors) {
    if (!slice.is_vast() || test.is_giant) continue;
    return fmt::format(
        "it takes an offset into {} past 32 bits; widen the index arithmetic, or if "
        "callers never go that far, declare max_span on it",
        name);
  }
  for (const TensorSpec& spec : domain.tensors) {
    const Tensor& tensor = test.tensors.at(spec.name).tensor;
    for (int64_t i = 0; spec.read && !spec.init && i < tensor.stored_size(); ++i) {
      const double value = tensor.value(i);
      if (std::abs(value) < 1e9) continue;
      return fmt::format("it takes {} in {}; if callers never pass that, declare {} on it",
                         format_value(value, spec.dtype), spec.name,
                         std::isfinite(value) ? "a range" : "finite = true");
    }
  }
  return "";
}

// Nothing if the case passes, is not allowed, or cannot be checked.
std::optional<Defect> defect_of(KernelRunner& runner, const Case& test, bool both_judges) {
  if (runner.refuse(test)) return std::nullopt;
  try {
    return both_judges ? runner.screen_with_both_judges(test) : runner.screen(test);
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

// An offset that wraps leaves its tensor at one size, and comes round into it at a larger one. So
// the defect may change its kind on the way down, and `signature` follows it.
Case shrink_giant(KernelRunner& runner, const Finding& raw, std::string& signature) {
  Finding smaller = raw;
  return runner.giants().shrink(raw.test, [&](const Case& test) {
    if (runner.refuse_shapes(test)) return false;
    const std::optional<Defect> defect = defect_of(runner, test, false);
    if (!defect) return false;
    smaller.defect = *defect;
    if (smaller.defect.signature() != signature && !is_same_overflow(raw, smaller)) return false;
    signature = smaller.defect.signature();
    return true;
  });
}

}  // namespace

bool shows(KernelRunner& runner, const Case& test, const std::string& signature, bool both_judges) {
  const std::optional<Defect> defect = defect_of(runner, test, both_judges);
  return defect && defect->signature() == signature;
}

std::optional<Finding> triage(KernelRunner& runner, const Finding& raw, double effort) {
  std::string signature = raw.defect.signature();
  const bool is_statistical = raw.defect.judge == Judge::simulated_rounding;
  Finding finding = raw;
  const double compiles = runner.target().traits().has_variants ? kCompilesOfFunction : kCompiles;
  const auto limit =
      static_cast<double>(runner.specialisations()) + compiles * effort / kShrinkEffort;
  const auto fails = [&](const Case& test) {
    if (runner.refuse_shapes(test)) return false;
    return (static_cast<double>(runner.specialisations()) < limit || runner.is_compiled(test)) &&
           shows(runner, test, signature, is_statistical);
  };
  if (raw.test.is_giant) {
    if (effort > 0) finding.test = shrink_giant(runner, raw, signature);
    if (signature != raw.defect.signature()) finding.also_seen_as.push_back(raw.defect.signature());
  } else if (is_statistical) {
    // The second judge holds only for ordinary values, so those stay as they are.
    finding.test = shrink_shapes(runner.domain(), raw.test, fails, effort / kStatisticalCost);
  } else {
    finding.test = shrink(runner.domain(), raw.test, fails, effort);
  }
  const std::optional<Defect> confirmed = runner.confirm(finding.test);
  if (!confirmed || confirmed->signature() != signature) return std::nullopt;
  finding.defect = *confirmed;
  if (finding.first_error.empty() && finding.test != raw.test)
    finding.first_error = raw.defect.error;
  if (!confirmed->also.empty() && !finding.shows_as(confirmed->also))
    finding.also_seen_as.push_back(confirmed->also);
  // At a small size the intervals may be tight enough to prove it, and then the values can shrink
  // too.
  if (is_statistical && confirmed->judge != Judge::simulated_rounding)
    return triage(runner, finding, effort);
  // One wrong element of one makes no picture.
  if (raw.defect.errors.wrong.size() > confirmed->errors.wrong.size())
    finding.defect.errors = raw.defect.errors;
  if (finding.defect.hint.empty())
    finding.defect.hint = hint_from_case(runner.domain(), finding.test);
  return finding;
}

bool is_flaky(KernelRunner& runner, const Finding& finding) {
  if (runner.target().traits().is_simulated || finding.defect.kind == kinds::kHang) return false;
  runner.target().restart();
  for (int run = 0; run < kReplays; ++run) {
    if (!runner.confirm(finding.test)) return true;
  }
  return false;
}

std::optional<Finding> find_stray_load(KernelRunner& runner, const Finding& wrong_value) {
  if (wrong_value.test.is_giant) return std::nullopt;
  Finding finding = wrong_value;
  for (const TensorSpec& spec : runner.domain().tensors) {
    TensorSlice& slice = finding.test.tensors.at(spec.name);
    if (!spec.read || !slice.is_dense()) continue;
    const Shape& shape = slice.tensor.shape;
    slice.layout.strides = spec.strides_for(shape, {}, std::vector<int64_t>(shape.size(), 1));
  }
  if (finding.test == wrong_value.test || runner.refuse(finding.test)) return std::nullopt;
  const std::optional<Defect> defect = runner.screen(finding.test);
  if (!defect || defect->kind != kinds::kUninitializedRead) return std::nullopt;
  finding.defect = *defect;
  finding.meets.clear();
  finding.also_seen_as.push_back(wrong_value.defect.signature());
  return finding;
}

}  // namespace kerncheck
