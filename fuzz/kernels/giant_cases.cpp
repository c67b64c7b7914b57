#include "fuzz/kernels/giant_cases.hpp"

#include <algorithm>

#include "fuzz/search/interrupt.hpp"
#include "fuzz/shrink/minimizer.hpp"

namespace kerncheck {
namespace {

// What a case that was given up is taken to have cost.
constexpr uint64_t kStepsOfUnsampled = 400'000;
// Enough steps of a third to come down from the largest case to 2^31 elements.
constexpr int kStepsToFirstWrap = 12;

}  // namespace

std::string GiantCases::why_none() const {
  const Domain& domain = target_.file().domain;
  for (const TensorSpec& spec : domain.tensors) {
    if (spec.from || spec.valid)
      return fmt::format("{} has `{}`", spec.name, spec.from ? "from" : "valid");
    if (info(spec.dtype).bits == 4) return spec.name + " has 4-bit elements";
  }
  return target_.traits().can_sample ? "" : "only kernels on the CPU executor can be sampled";
}

std::optional<Defect> GiantCases::check(const Case& test, GiantCoverage* coverage) {
  if (const std::string reason = why_none(); !reason.empty()) throw Unsupported("{}", reason);
  latest_steps_ = kStepsOfUnsampled;
  SampledOutcome outcome = target_.run_sample(test);
  latest_steps_ = outcome.steps;
  GiantCoverage own{1, outcome.blocks, 0, test.dims, memory_of(test)};
  if (!outcome.defect && !outcome.why_no_values.empty()) {
    const char* what = outcome.is_cut_short ? "only the accesses of the first launches were checked"
                                            : "only accesses were checked, and not all values";
    own.left_out[fmt::format("{}, since {}", what, outcome.why_no_values)] = 1;
  }
  for (const auto& [name, sample] : outcome.outputs) {
    if (outcome.defect) break;
    const int64_t before = own.judged;
    outcome.defect = checker_.check_sample(test, name, sample, own.judged);
    if (outcome.defect) outcome.defect->site = target_.writer_of(name, outcome.defect->position);
    if (own.judged > before) continue;
    own.left_out[fmt::format("no value of {} was judged, since {}", name,
                             sample.positions.empty() ? "the sampled blocks finished none"
                                                      : "each depends on too many others")] = 1;
  }
  if (coverage) coverage->merge(own);
  if (outcome.defect && !outcome.overflow.empty())
    outcome.defect->hint =
        outcome.overflow +
        "; widen it to 64 bits, or if callers never go that far, narrow the dimensions";
  return std::move(outcome.defect);
}

Case GiantCases::shrink(Case test, const std::function<bool(const Case&)>& fails) const {
  const auto try_value = [&](const DimSpec& dim, int64_t value) {
    Dims wanted = test.dims;
    wanted[dim.name] = value;
    std::optional<Case> smaller;
    try {
      smaller = generator_.shaped(wanted);
      if (!smaller) return false;
      generator_.fill(*smaller);
    } catch (const Unsupported&) {
      return false;
    }
    smaller->variant = test.variant;
    if (!fails(*smaller)) return false;
    test = std::move(*smaller);
    return true;
  };
  const std::vector<DimSpec>& dims = target_.file().domain.dims;
  // Dimensions that do not matter go first, so that the others are bisected on cheap cases.
  for (const DimSpec& dim : dims) {
    if (const int64_t least = dim.values(test)[0]; least != test.dims.at(dim.name))
      try_value(dim, least);
  }
  for (const DimSpec& dim : dims) {
    const DimValues values = dim.values(test);
    const auto rank = [&] { return values.rank_of(test.dims.at(dim.name)); };
    const auto fails_at = [&](int64_t i) { return !interrupted() && try_value(dim, values[i]); };
    // An offset that has wrapped twice is positive again, so the sizes that fail lie in bands. The
    // first band spans a factor of two, and so these steps cannot skip it.
    for (int64_t lower = rank() * 2 / 3, steps = 0; lower > 0 && steps < kStepsToFirstWrap;
         lower = lower * 2 / 3, ++steps)
      fails_at(lower);
    bisect(0, rank(), fails_at);
  }
  return test;
}

}  // namespace kerncheck
