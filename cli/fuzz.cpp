#include "cli/run.hpp"

namespace kerncheck::cli {

int fuzz(const Options& options) {
  const std::optional<GraphSubject> subject = find_graph_subject(options.targets[0]);
  Run run(options.out, options.plan.seed);
  if (subject) {
    run.target(*subject, options.setup, [&](GraphExaminer& examiner) {
      TargetResult result = search_graphs(examiner, options.plan, run.listener());
      if (options.plan.engine != Plan{}.engine)
        result.notes.emplace_back("--engine is for kernels; graphs have a search of their own");
      return result;
    });
  } else {
    run.target(options.targets[0], options.setup, [&](Examiner& examiner) {
      return run_campaign(examiner, options.plan, run.listener());
    });
  }
  return run.finish();
}

}  // namespace kerncheck::cli
