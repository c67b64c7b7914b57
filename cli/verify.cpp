#include "cli/run.hpp"
#include "core/error.hpp"

namespace kerncheck::cli {

int verify(const Options& options) {
  python::Pair pair = options.pair;
  if (pair.reference.empty() && pair.spec.empty())
    throw InputError("give --reference, --spec or both");
  for (std::string& dtype : pair.dtypes) {
    std::erase(dtype, ' ');
    dtype = info(parse_dtype(dtype)).name;
  }
  const std::string text = options.setup.interpreter->describe(pair);
  const std::string name = pair.candidate.substr(pair.candidate.find_last_of(":/") + 1);
  Run run(options, options.audit.seed);
  run.generated(name, text, options.setup, [&](Examiner& examiner) {
    Plan plan = plan_audit(examiner, options.audit);
    plan.fail_fast = options.plan.fail_fast;
    plan.earlier = run.baseline().cases_of(name);
    plan.is_known = run.knowing(examiner.blank_result().contract);
    return run_campaign(examiner, plan, run.listener());
  });
  return run.finish();
}

}  // namespace kerncheck::cli
