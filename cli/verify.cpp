// `kerncheck verify`: compares a Python function with its reference, with no target file.

#include "cli/run.hpp"
#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "fuzz/search/interrupt.hpp"
#include "reports/terminal.hpp"
#include "targets/cuda/devices.hpp"

namespace kerncheck::cli {
namespace {

using NamedPairs = std::map<std::string, python::VerifyOptions>;

bool names_no_function(const std::string& text) {
  return text.ends_with(".py") || std::filesystem::is_directory(text);
}

// A candidate belongs to the reference that has its path below the folder, or else its name.
NamedPairs pairs_in_folders(const python::VerifyOptions& given) {
  namespace fs = std::filesystem;
  if (!fs::is_directory(given.reference))
    throw InputError("--candidate is a folder, so --reference must be one too");
  const std::vector<fs::path> references = files_under(given.reference, ".py");
  NamedPairs pairs;
  for (const fs::path& candidate : files_under(given.candidate, ".py")) {
    const fs::path below = candidate.lexically_relative(given.candidate);
    const auto by_name = std::ranges::find(references, candidate.filename(), &fs::path::filename);
    std::string name = fs::path(below).replace_extension();
    std::ranges::replace(name, '/', '-');
    python::VerifyOptions& pair = pairs[name] = given;
    pair.candidate = candidate;
    pair.reference = exists(given.reference / below) || by_name == references.end()
                         ? given.reference / below
                         : *by_name;
  }
  if (pairs.empty()) throw InputError("{} holds no .py file", given.candidate);
  return pairs;
}

bool has_real_gpu() {
  try {
    return !cuda::find_gpu().name.empty();
  } catch (const Unsupported&) {
    return false;
  }
}

void verify_pair(Run& run, const std::string& name, const python::VerifyOptions& pair,
                 const Options& options) {
  options.setup.interpreter->use_virtual_gpu(options.setup.virtual_arch());
  run.generated(name, options.setup.interpreter->describe(pair), options.setup,
                [&](KernelRunner& runner) {
                  SearchPlan plan = plan_for_tier(runner, options.audit);
                  plan.fail_fast = options.plan.fail_fast;
                  plan.earlier = run.baseline().cases_of(name);
                  plan.is_known = run.knowing(runner.blank_result().contract);
                  return run_campaign(runner, plan, run.listener());
                });
}

// One pair that cannot be loaded must not cost the others their verdicts.
int verify_folders(const python::VerifyOptions& given, Options options) {
  const Shard shard = std::exchange(options.plan.shard, {});
  NamedPairs pairs = pairs_in_folders(given);
  std::erase_if(pairs, [&, number = 0](const auto&) mutable { return !shard.takes(number++); });
  Run run(options, options.audit.seed);
  std::vector<std::string> names;
  for (const auto& [name, pair] : pairs) names.push_back(name);
  run.expect(names);
  std::vector<TargetResult> results;
  options.setup.interpreter->use_virtual_gpu(options.setup.virtual_arch());
  for (const auto& [name, pair] : pairs) {
    if (interrupted()) break;
    options.setup.interpreter->forget_modules();
    try {
      verify_pair(run, name, pair, options);
    } catch (const std::runtime_error& error) {
      run.judged(name, [&]() -> TargetResult { throw Unsupported("{}", error.what()); });
    }
    results.push_back(run.latest());
  }
  fmt::print("\n{}", format_verdicts(results));
  return run.finish();
}

}  // namespace

int verify(const Options& given) {
  Options options = given;
  python::VerifyOptions& pair = options.pair;
  if (pair.reference.empty() && pair.spec.empty())
    throw InputError("give --reference, --spec or both");
  for (std::string& dtype : pair.dtypes) {
    std::erase(dtype, ' ');
    dtype = info(parse_dtype(dtype)).name;
  }
  const bool is_kernelbench =
      names_no_function(pair.candidate) && names_no_function(pair.reference) && pair.shapes.empty();
  if (!is_kernelbench && pair.shapes.empty()) throw InputError("--shapes is required; see --help");
  DeviceChoice& device = options.setup.device;
  if (is_kernelbench && device == DeviceChoice::automatic)
    device = has_real_gpu() ? DeviceChoice::gpu : DeviceChoice::virtual_gpu;
  if (device == DeviceChoice::virtual_gpu || (is_kernelbench && device == DeviceChoice::gpu))
    pair.device = "gpu";
  if (is_kernelbench && std::filesystem::is_directory(pair.candidate))
    return verify_folders(pair, options);
  if (options.plan.shard.count > 1)
    throw InputError("--shard splits a folder of pairs, and this is one pair");
  Run run(options, options.audit.seed);
  const std::string name = is_kernelbench
                               ? std::filesystem::path(pair.candidate).stem().string()
                               : pair.candidate.substr(pair.candidate.find_last_of(":/") + 1);
  verify_pair(run, name, pair, options);
  return run.finish();
}

}  // namespace kerncheck::cli
