// What `fuzz` and `conform` share: shards, corpora, and going on after a kill.

#include <algorithm>
#include <set>

#include "cli/run.hpp"
#include "core/results/codec.hpp"
#include "core/util/error.hpp"
#include "core/util/random.hpp"
#include "fuzz/search/interrupt.hpp"
#include "reports/json_report.hpp"
#include "runs/saved_findings.hpp"
#include "runs/shards.hpp"
#include "targets/graphs/graph_target_spec.hpp"

namespace kerncheck::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> names_of(const std::vector<std::string>& targets) {
  std::vector<std::string> names;
  for (const fs::path file : targets) {
    const std::string name =
        find_graph_target(file) ? file.stem().string() : read_target_file(target_path(file)).name;
    if (std::ranges::count(names, name) > 0)
      throw InputError("two targets are called {}, and their findings would collide", name);
    names.push_back(name);
  }
  return names;
}

// Nothing unless --resume is given, and the run in the folder was cut short.
RunResult unfinished_run(const Options& options) {
  if (!options.resumes || !exists(fs::path(options.out) / "report.json")) return {};
  RunResult run = load_report(options.out);
  const bool has_same_seed = !options.has_seed || run.seed == options.plan.seed;
  return has_same_seed && std::ranges::any_of(run.targets, &TargetResult::is_unfinished)
             ? run
             : RunResult{};
}

// Runs the search on one target after another, and goes on from an unfinished run where it can.
class Searcher {
 public:
  Searcher(const Options& options, RunResult earlier, Run& run)
      : options_(options), earlier_(std::move(earlier)), run_(run) {}

  TargetResult operator()(CaseRunner& runner) {
    const TargetResult blank = starting_result(runner, options_.plan);
    SearchPlan plan = plan_for(blank);
    const auto before = std::ranges::find_if(
        earlier_.targets, [&](const TargetResult& one) { return continues(one, blank); });
    if (before != earlier_.targets.end() && !before->is_unfinished) return *before;
    if (before != earlier_.targets.end()) resume(plan, *before);
    TargetResult result = run_campaign(runner, plan, run_.listener());
    if (options_.resumes && !earlier_.targets.empty() && before == earlier_.targets.end() &&
        !is_suite())
      result.add_note(
          "the run that was cut short had other code or settings, so this one started anew");
    if (!is_suite() && !plan.corpora.empty()) keep_in_corpus(result, plan.corpora[0]);
    return result;
  }

 private:
  [[nodiscard]] bool is_suite() const { return options_.plan.is_suite(); }

  [[nodiscard]] SearchPlan plan_for(const TargetResult& blank) const {
    SearchPlan plan = options_.plan;
    if (!is_suite()) plan.seed = plan.shard.own_seed(plan.seed);
    if (plan.runs) plan.runs = plan.shard.share_of(*plan.runs);
    plan.earlier = run_.baseline().cases_of(blank.name);
    for (const fs::path corpus : options_.corpora) {
      plan.corpora.push_back(corpus / blank.name);
      for (Finding& saved : saved_findings(corpus, blank.name)) {
        const fs::path kept = plan.corpora[0] / saved.file_name();
        if (!is_suite() && plan.corpora.size() > 1 && !exists(kept)) save_finding(saved, kept);
        plan.earlier.push_back(std::move(saved));
      }
    }
    plan.is_known = run_.knowing(blank.contract);
    return plan;
  }

  [[nodiscard]] bool continues(const TargetResult& before, const TargetResult& blank) const {
    const auto key = [](const TargetResult& one) {
      return std::tie(one.name, one.fingerprint, one.device.name, one.device.description,
                      one.contract, one.engine);
    };
    const bool has_same_tools = std::ranges::includes(before.versions, blank.versions);
    const bool was_suite = !before.coverage.suite.empty();
    return key(before) == key(blank) && has_same_tools && before.only == options_.plan.only &&
           was_suite == is_suite() &&
           before.parts == std::set<ShardRun>{{options_.plan.seed, options_.plan.shard}};
  }

  // A suite starts its unfinished target again. A search spends what is left, on other cases.
  void resume(SearchPlan& plan, TargetResult before) {
    plan.earlier.insert(plan.earlier.end(), before.findings.begin(), before.findings.end());
    if (is_suite()) return;
    plan.seed = Random(plan.seed + static_cast<uint64_t>(before.coverage.cases)).next();
    if (plan.runs) plan.runs = std::max<int64_t>(*plan.runs - before.coverage.cases, 0);
    if (plan.seconds) plan.seconds = std::max(*plan.seconds - before.seconds, 0.0);
    before.is_unfinished = false;
    before.add_note("it was cut short, and resumed");
    run_.carry_on_from(std::move(before));
  }

  static void keep_in_corpus(TargetResult& result, const fs::path& folder) {
    try {
      for (const Finding& finding : result.findings)
        save_finding(finding, folder / finding.file_name());
    } catch (const InputError& error) {
      result.add_doubt(error.what());
    }
  }

  const Options& options_;
  RunResult earlier_;
  Run& run_;
};

int search_in_shards(const Options& options, Run& run, bool resumes) {
  ShardedJob job{
      options.forwarded,        options.out,       {options.plan.seed, options.plan.shard},
      options.jobs.value_or(0), options.scheduler, resumes,
      options.plan.fail_fast};
  if (!options.plan.is_suite())
    job.arguments.insert(job.arguments.begin() + 1, fmt::format("--seed={}", options.plan.seed));
  run.take({}, false);
  RunResult merged =
      run_shards(std::move(job), [&](RunResult so_far) { run.take(std::move(so_far), false); });
  const bool is_whole =
      !merged.targets.empty() && std::ranges::none_of(merged.targets, &TargetResult::is_unfinished);
  run.take(std::move(merged), true);
  const int status = run.finish();
  if (is_whole) remove_shards(options.out);
  return status;
}

}  // namespace

int search(Options options) {
  const std::vector<std::string> names = names_of(options.targets);
  RunResult earlier = unfinished_run(options);
  options.resumes = !earlier.targets.empty();
  if (options.resumes && !options.plan.is_suite())
    options.plan.seed = earlier.seed.value_or(options.plan.seed);
  Run run(options, options.plan.seed);
  run.expect(names);
  if (options.jobs > 1 || !options.scheduler.empty())
    return search_in_shards(options, run, options.resumes);
  Searcher searcher(options, std::move(earlier), run);
  for (size_t i = 0; i < names.size() && !interrupted(); ++i) {
    options.setup.interpreter->restart();  // Two targets may each have a module of one name.
    run.target(options.targets[i], options.setup, std::ref(searcher));
  }
  return run.finish();
}

}  // namespace kerncheck::cli
