#include "fuzz/replay.hpp"

#include <algorithm>
#include <chrono>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "fuzz/graphs/search.hpp"
#include "fuzz/triage.hpp"

namespace kerncheck {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSuiteCases = 2000;

template <class Listing>
std::vector<fs::path> files_in(const Listing& listing, std::string_view extension) {
  std::vector<fs::path> files;
  for (const auto& entry : listing) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

// Contents that the target does not promise, as for what is now an output, must not be there.
Case adopted(const Domain& domain, Case test) {
  domain.require_same_names(test);
  std::erase_if(test.tensors, [&](const auto& entry) {
    return std::ranges::count(domain.tensors, entry.first, &TensorSpec::name) == 0;
  });
  if (domain.refuse_shapes(test)) return test;
  for (const TensorSpec& spec : domain.tensors) {
    Tensor& tensor = test.tensors.at(spec.name).tensor;
    if (!spec.read) tensor.bytes.clear();
    if (!spec.init) continue;
    tensor = Tensor::zeros(tensor.dtype, tensor.shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_value(i, *spec.init);
  }
  return test;
}

void run_saved(Examiner& examiner, const Finding& saved, bool shrinks, TargetResult& result) {
  const Case test = adopted(examiner.domain(), saved.test);
  if (const auto reason = examiner.refuse(test)) {
    throw Unsupported("the target file does not allow this case, so it was not run: {}", *reason);
  }
  const std::optional<Defect> defect = examiner.confirm(test, &result.coverage);
  if (!defect) {
    for (const auto& [name, stats] : result.coverage.outputs) {
      if (stats.elements > 0 && stats.unconstrained == stats.elements) {
        throw Unsupported("any value of {} would have passed this case", name);
      }
    }
    return;
  }
  Finding finding = examiner.finding(*defect, test, saved.found_at);
  if (defect->kind == saved.defect.kind) {
    finding.also_seen_as = saved.also_seen_as;
    if (finding.defect.hint.empty()) finding.defect.hint = saved.defect.hint;
  } else {
    result.notes.push_back("the saved finding was " + saved.defect.signature());
  }
  if (shrinks)
    finding = triage(examiner, finding, [] { return false; }, 10 * kShrinkEffort).value_or(finding);
  examiner.find_contract_met(finding, test);
  result.findings.push_back(std::move(finding));
}

// `adopt` throws Unsupported for a saved case that the target cannot run.
TargetResult run_fixed_suite(const std::string& target, const fs::path& corpus,
                             const std::function<Case(const Case&)>& adopt,
                             const std::function<TargetResult(const Plan&)>& search) {
  Plan plan{.engine = Engine::suite, .seed = kSuiteSeed};
  std::vector<std::string> skipped;
  const auto files = corpus.empty() ? std::vector<fs::path>{}
                                    : files_in(fs::recursive_directory_iterator(corpus), ".json");
  for (const fs::path& file : files) {
    if (file.filename() == "report.json") continue;
    const Finding saved = load_finding(file);
    if (saved.target_name != target) continue;
    try {
      plan.saved_cases.push_back(in_context(file.string(), [&] { return adopt(saved.test); }));
    } catch (const Unsupported& reason) {
      skipped.push_back(fmt::format("the saved case {} was skipped: {}", file.filename().string(),
                                    reason.what()));
    }
  }
  plan.runs = kSuiteCases + std::ssize(plan.saved_cases);
  TargetResult result = search(plan);
  result.notes.insert(result.notes.end(), skipped.begin(), skipped.end());
  if (!corpus.empty() && corpus != bundled_corpus())
    result.notes.push_back(fmt::format("{} saved case(s) ran first", plan.saved_cases.size()));
  return result;
}

}  // namespace

TargetResult replay(Examiner& examiner, const Finding& saved, bool shrinks) {
  const auto start = std::chrono::steady_clock::now();
  TargetResult result = examiner.blank_result();
  // One case that ran to its end says all that is asked here.
  result.doubts.clear();
  try {
    run_saved(examiner, saved, shrinks, result);
  } catch (const Unsupported& reason) {
    result.doubts.emplace_back(reason.what());
  }
  result.notes.insert(result.notes.end(), result.coverage.notes.begin(),
                      result.coverage.notes.end());
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

TargetResult conform(Examiner& examiner, const fs::path& corpus, const Listener& listener) {
  return run_fixed_suite(
      examiner.target().file().name, corpus,
      [&](const Case& saved) {
        Case test = adopted(examiner.domain(), saved);
        if (const auto reason = examiner.refuse(test)) throw Unsupported("{}", *reason);
        return test;
      },
      [&](const Plan& plan) { return run_campaign(examiner, plan, listener); });
}

TargetResult conform(GraphExaminer& examiner, const fs::path& corpus, const Listener& listener) {
  return run_fixed_suite(
      examiner.target().subject().name, corpus,
      [&](const Case& saved) { return adopted(examiner, saved); },
      [&](const Plan& plan) { return search_graphs(examiner, plan, listener); });
}

std::vector<fs::path> bundled_targets() {
  return files_in(fs::directory_iterator(fs::path(KERNCHECK_DATA_DIR) / "kernels"), ".toml");
}

fs::path bundled_corpus() { return fs::path(KERNCHECK_DATA_DIR) / "corpus"; }

}  // namespace kerncheck
