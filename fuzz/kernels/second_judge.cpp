#include "fuzz/kernels/second_judge.hpp"

#include <algorithm>
#include <bit>

#include "core/util/deadline.hpp"
#include "core/util/text.hpp"
#include "generators/regimes.hpp"

namespace kerncheck {
namespace {

constexpr std::string_view kNormal = "normal", kPositive = "positive", kSmall = "small";
// A second look costs about this many ordinary cases, and may take this share of a search.
constexpr double kCost = 8, kShare = 0.125;
// Intervals at least this tight need no second look, nor do those within this many roundings of the
// output.
constexpr double kTightEnough = 2e-4, kFewRoundings = 8;
// A rounding that flips a step, such as a top-k's choice, can make one case of a correct kernel
// suspect. It does so in few cases, or else in the simulated runs too.
constexpr int kFreshCases = 6, kMostDissenting = 1;

// On small inputs an equal formula may cancel, as one for tanh does, and so err by far more than
// the noise. There an error counts only from this size, relative to the result.
constexpr double kLeastErrorOnSmallInputs = 0.02;

// Indices, masks and scales have regimes of their own, and are let be.
bool has_only(const Case& test, std::initializer_list<std::string_view> regimes) {
  return std::ranges::all_of(test.tensors, [&](const auto& entry) {
    const TensorSlice& slice = entry.second;
    return !info(slice.tensor.dtype).format || std::ranges::count(regimes, slice.regime) > 0 ||
           std::ranges::count(all_regimes(), slice.regime, &Regime::name) == 0;
  });
}

// The regime of a case that can be set beside simulated rounding, or else nothing. Small inputs
// show what a constant does, such as a norm's epsilon.
std::string_view tame_regime(const Case& test) {
  if (has_only(test, {kNormal})) return kNormal;
  return has_only(test, {kSmall}) ? kSmall : "";
}

bool is_suspect(const NoiseComparison& comparison, std::string_view regime) {
  return comparison.is_suspect() &&
         (regime != kSmall || !(comparison.error < kLeastErrorOnSmallInputs * comparison.signal));
}

int size_class_of(double work) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(work)));
}

}  // namespace

// Positive inputs count too, since normal ones lie outside the domain of roots and logarithms.
bool is_ordinary(const Case& test) { return has_only(test, {kNormal, kPositive}); }

bool suits_second_judge(const Case& test) {
  return is_ordinary(test) || !tame_regime(test).empty();
}

std::set<std::string> open_outputs(const Outputs& outputs,
                                   const std::map<std::string, double>& sensitivities) {
  std::set<std::string> open;
  for (const auto& [name, sensitivity] : sensitivities) {
    const double rounding = info(outputs.at(name).dtype).format->ulp(1) / 2;
    if (sensitivity > std::max(kTightEnough, kFewRoundings * rounding)) open.insert(name);
  }
  return open;
}

void record_power(const Domain& domain, const Case& test,
                  const std::map<std::string, double>& sensitivities,
                  const NoiseComparisons& comparisons, Coverage& coverage) {
  if (sensitivities.empty()) return;
  const int size_class = size_class_of(domain.work(test));
  for (const auto& [name, sensitivity] : sensitivities)
    coverage.power[name].add(size_class, {sensitivity, describe(test.dims)});
  for (const auto& [name, comparison] : comparisons) {
    if (comparison.is_suspect() || comparison.sensitivity() >= sensitivities.at(name)) continue;
    coverage.power[name].add(size_class, {comparison.sensitivity(), describe(test.dims), true});
    // Zeros would have failed here, whatever the intervals say.
    ++coverage.outputs[name].discerning;
  }
}

bool SecondJudge::wants(const Case& test) {
  double elements = 0;
  for (const auto& [name, slice] : test.tensors)
    elements += static_cast<double>(slice.tensor.size());
  work_ += elements;
  if (!suits_second_judge(test)) return false;
  const int size_class = size_class_of(target_.file().domain.work(test));
  if (classes_seen_.emplace(size_class, tame_regime(test)).second) return true;
  if (spent_ + kCost * elements > kShare * work_) return false;
  spent_ += kCost * elements;
  return true;
}

std::optional<Defect> SecondJudge::check(const Case& test, const Outputs& outputs, int patience,
                                         Coverage* coverage) {
  const std::map<std::string, double> sensitivities = checker_.latest_sensitivities();
  const std::set<std::string> open = open_outputs(outputs, sensitivities);
  NoiseComparisons comparisons;
  const std::string_view regime = tame_regime(test);
  if (!open.empty() && !regime.empty())
    comparisons = checker_.compare_with_noise(test, outputs, open, checker_.contract());
  if (coverage && is_ordinary(test))
    record_power(target_.file().domain, test, sensitivities, comparisons, *coverage);

  // The target knows who stored an element only until it runs again.
  std::vector<Defect> suspects;
  for (const auto& [name, comparison] : comparisons) {
    if (!is_suspect(comparison, regime)) continue;
    suspects.push_back(describe(name, outputs.at(name), comparison));
    suspects.back().site = target_.writer_of(name, comparison.worst);
    Deadline::lift();
  }
  for (Defect& suspect : suspects) {
    if (fresh_inputs_agree(test, suspect.tensor, patience)) return std::move(suspect);
  }
  return std::nullopt;
}

// The fresh inputs depend only on the sizes, so trying many cases of one size gives luck no more
// chances.
bool SecondJudge::fresh_inputs_agree(Case test, const std::string& output, int patience) {
  const std::string layouts = join(test.tensors, " ", [](const auto& entry) {
    return fmt::format("{}{}", entry.second.layout.start, bracketed(entry.second.layout.strides));
  });
  const std::string_view regime = tame_regime(test);
  const auto [known, is_new] =
      agreed_.try_emplace(fmt::format("{} {} {} {}", output, regime, describe(test.dims), layouts));
  if (!is_new) return known->second;
  Random random(stable_hash(describe(test.dims)));
  const uint64_t schedule = test.schedule;
  int agreeing = 0, dissenting = 0;
  while (dissenting <= kMostDissenting && agreeing < kFreshCases - kMostDissenting) {
    Choices choices(generator_.content_words(find_regime(regime), random));
    generator_.draw_contents(test, choices);
    test.schedule = schedule;
    const Outcome outcome = target_.run(test, patience);
    const NoiseComparisons found =
        outcome.defect
            ? NoiseComparisons{}
            : checker_.compare_with_noise(test, outcome.outputs, {output}, checker_.contract());
    ++(found.contains(output) && is_suspect(found.at(output), regime) ? agreeing : dissenting);
  }
  return known->second = dissenting <= kMostDissenting;
}

}  // namespace kerncheck
