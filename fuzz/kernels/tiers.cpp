#include "fuzz/kernels/tiers.hpp"

#include <algorithm>
#include <array>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "fuzz/kernels/kernel_search.hpp"
#include "fuzz/kernels/recorded_tensors.hpp"
#include "fuzz/kernels/throttle.hpp"
#include "generators/regimes.hpp"

namespace kerncheck {
namespace {

// Large shapes get fewer rounds, but never less than one.
struct Tier {
  std::string_view name;
  double rounds;  // Through all the regimes.
  double work;
  double most_seconds;  // On the virtual GPU, where new cases may each need a compile.
};
constexpr std::array<Tier, 3> kTiers{
    {{"quick", 2, 2e6, 30}, {"presubmit", 20, 2e7, 120}, {"deep", 400, 1e9, 3600}}};

constexpr size_t kMaxSuiteBytes = size_t{1} << 30;

// An array is called "00007-regime/x".
void save_suite(const KernelRunner& runner, const SearchPlan& plan,
                const std::filesystem::path& file) {
  const Domain& domain = runner.domain();
  RegimeCycle cycle(runner.generator(), plan.regimes, plan.seed);
  SizeThrottle throttle(domain.work(domain.skeleton({})));
  Outputs arrays;
  size_t bytes = 0;
  for (int64_t turn = 0; turn < *plan.runs;) {
    Choices choices(cycle.words(turn));
    Case test = runner.generator().draw_shapes(choices);
    if (!throttle.admits(domain.work(test))) continue;
    runner.generator().draw_contents(test, choices);
    const std::string prefix = fmt::format("{:05}-{}/", turn++, test.regime());
    for (const TensorSpec& spec : domain.tensors) {
      if (spec.read)
        bytes += (arrays[prefix + spec.name] = test.tensors.at(spec.name).tensor).bytes.size();
    }
    if (bytes > kMaxSuiteBytes)
      throw InputError("a suite may hold at most 1 GiB; give fewer --runs");
  }
  runner.options().interpreter->write_arrays(file, arrays);
}

std::vector<Case> load_suite(const KernelRunner& runner, const std::filesystem::path& file) {
  std::map<std::string, RecordedTensors> by_case;
  for (auto& [key, tensor] : runner.options().interpreter->read_arrays(file)) {
    const size_t slash = key.rfind('/') + 1;
    by_case[key.substr(0, slash)].inputs[key.substr(slash)] = std::move(tensor);
  }
  if (by_case.empty()) throw InputError("{} holds no arrays", file.string());
  std::vector<Case> cases;
  for (auto& entry : by_case) {
    const std::string& prefix = entry.first;
    Case& test = cases.emplace_back(in_context(
        file.string(), [&] { return case_of(runner.domain(), std::move(entry.second)); }));
    if (const auto reason = runner.refuse(test))
      throw InputError("{}: {} {}", file.string(), prefix, *reason);
    const size_t dash = prefix.find('-') + 1;
    for (auto& [name, slice] : test.tensors)
      slice.regime = dash == 0 ? "" : prefix.substr(dash, prefix.size() - dash - 1);
  }
  return cases;
}

}  // namespace

SearchPlan plan_for_tier(const KernelRunner& runner, const TierOptions& chosen) {
  const auto* const tier = std::ranges::find(kTiers, chosen.tier, &Tier::name);
  if (tier == kTiers.end())
    throw InputError("unknown tier '{}'; the tiers are {}", chosen.tier,
                     join(kTiers, ", ", &Tier::name));
  SearchPlan plan{.engine = &kRegimesEngine, .seed = chosen.seed};
  for (const std::string& name : chosen.regimes) plan.regimes.push_back(find_regime(name));
  const auto round =
      static_cast<double>(plan.regimes.empty() ? all_regimes().size() : plan.regimes.size());
  const Domain& domain = runner.domain();
  const double work = domain.work(domain.skeleton({})) * (runner.always_needs_mpfr() ? 20 : 1);
  const double rounds = std::clamp(std::floor(tier->work / round / work), 1.0, tier->rounds);
  int64_t runs = std::llround(round * rounds);
  // The ladder's cases must not keep a single round from reaching its last regimes.
  if (rounds == 1 && !SizeLadder(domain, runner.generator(), {}, 0).empty())
    runs += runs / (KernelSearch::kCasesPerRung - 1) + 1;
  plan.seconds = chosen.seconds;
  if (!chosen.seconds && !chosen.runs && runner.target().traits().has_variants)
    plan.seconds = tier->most_seconds;
  plan.runs =
      chosen.seconds && chosen.save_suite.empty() ? chosen.runs : chosen.runs.value_or(runs);
  if (!chosen.save_suite.empty()) save_suite(runner, plan, chosen.save_suite);
  if (const auto& file = chosen.suite.empty() ? chosen.save_suite : chosen.suite; !file.empty()) {
    plan.saved_cases = load_suite(runner, file);
    plan.runs = std::ssize(plan.saved_cases);
  }
  return plan;
}

}  // namespace kerncheck
