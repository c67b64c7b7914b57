#include "fuzz/audit.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "fuzz/recorded.hpp"
#include "fuzz/throttle.hpp"
#include "generators/regimes.hpp"

namespace kerncheck {
namespace {

// Large shapes get fewer rounds, but never less than one.
struct Tier {
  std::string_view name;
  double rounds;  // Through all the regimes.
  double work;
};
constexpr std::array<Tier, 3> kTiers{
    {{"quick", 2, 2e6}, {"presubmit", 20, 2e7}, {"deep", 400, 1e9}}};

constexpr size_t kMaxSuiteBytes = size_t{1} << 30;

// An array is called "00007-regime/x".
void save_suite(const Examiner& examiner, const Plan& plan, const std::filesystem::path& file) {
  const Domain& domain = examiner.domain();
  RegimeCycle cycle(examiner.generator(), plan.regimes, plan.seed);
  Throttle throttle(domain.work(domain.skeleton({})));
  Outputs arrays;
  size_t bytes = 0;
  for (int64_t turn = 0; turn < *plan.runs;) {
    Choices choices(cycle.words(turn));
    Case test = examiner.generator().draw_shapes(choices);
    if (!throttle.admits(domain.work(test))) continue;
    examiner.generator().draw_contents(test, choices);
    const std::string prefix = fmt::format("{:05}-{}/", turn++, test.regime());
    for (const TensorSpec& spec : domain.tensors) {
      if (spec.read)
        bytes += (arrays[prefix + spec.name] = test.tensors.at(spec.name).tensor).bytes.size();
    }
    if (bytes > kMaxSuiteBytes)
      throw InputError("a suite may hold at most 1 GiB; give fewer --runs");
  }
  examiner.setup().interpreter->write_arrays(file, arrays);
}

std::vector<Case> load_suite(const Examiner& examiner, const std::filesystem::path& file) {
  std::map<std::string, Recording> by_case;
  for (auto& [key, tensor] : examiner.setup().interpreter->read_arrays(file)) {
    const size_t slash = key.rfind('/') + 1;
    by_case[key.substr(0, slash)].inputs[key.substr(slash)] = std::move(tensor);
  }
  if (by_case.empty()) throw InputError("{} holds no arrays", file.string());
  std::vector<Case> cases;
  for (auto& entry : by_case) {
    const std::string& prefix = entry.first;
    Case& test = cases.emplace_back(in_context(
        file.string(), [&] { return case_of(examiner.domain(), std::move(entry.second)); }));
    if (const auto reason = examiner.refuse(test))
      throw InputError("{}: {} {}", file.string(), prefix, *reason);
    const size_t dash = prefix.find('-') + 1;
    for (auto& [name, slice] : test.tensors)
      slice.regime = dash == 0 ? "" : prefix.substr(dash, prefix.size() - dash - 1);
  }
  return cases;
}

}  // namespace

Plan plan_audit(const Examiner& examiner, const Audit& audit) {
  const auto* const tier = std::ranges::find(kTiers, audit.tier, &Tier::name);
  if (tier == kTiers.end())
    throw InputError("unknown tier '{}'; the tiers are {}", audit.tier,
                     join(kTiers, ", ", &Tier::name));
  Plan plan{.engine = Engine::regimes, .seed = audit.seed};
  for (const std::string& name : audit.regimes) plan.regimes.push_back(find_regime(name));
  const auto round =
      static_cast<double>(plan.regimes.empty() ? all_regimes().size() : plan.regimes.size());
  const Domain& domain = examiner.domain();
  const double work = domain.work(domain.skeleton({})) * (examiner.always_needs_mpfr() ? 20 : 1);
  plan.runs = audit.runs.value_or(
      std::llround(round * std::clamp(std::floor(tier->work / round / work), 1.0, tier->rounds)));
  if (!audit.save_suite.empty()) save_suite(examiner, plan, audit.save_suite);
  if (const auto& file = audit.suite.empty() ? audit.save_suite : audit.suite; !file.empty()) {
    plan.saved_cases = load_suite(examiner, file);
    plan.runs = std::ssize(plan.saved_cases);
  }
  return plan;
}

}  // namespace kerncheck
