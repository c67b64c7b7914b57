// The part of KernelRunner that deals with saved findings: fitting their cases to the target,
// running them again, and writing them as standalone programs.

#include <algorithm>

#include "core/util/error.hpp"
#include "fuzz/kernels/computed_inputs.hpp"
#include "fuzz/kernels/kernel_runner.hpp"
#include "fuzz/kernels/triage.hpp"
#include "targets/kinds.hpp"

namespace kerncheck {
namespace {

// A flaky finding gets this many runs to show itself.
constexpr int kFlakyRuns = 200;

// The kernel's outputs, if they are wrong though each element by itself might be right, as where an
// index repeats.
Outputs jointly_wrong(KernelRunner& runner, const Finding& finding,
                      const ExpectedOutputs& expected) {
  if (finding.defect.kind != kinds::kWrongValue || !runner.confirm(finding.test)) return {};
  Outputs outputs = runner.target().run(finding.test, 1).outputs;
  for (const auto& [name, each] : expected.accepted) {
    for (int64_t i = 0; outputs.contains(name) && i < std::ssize(each); ++i) {
      if (!each[i].accepts(outputs.at(name).value(i))) return {};
    }
  }
  return outputs;
}

}  // namespace

// Contents that the target does not promise, as for what is now an output, must not be there.
Case KernelRunner::adapt(Case saved) {
  domain().require_same_names(saved);
  std::erase_if(saved.tensors, [&](const auto& entry) {
    return std::ranges::count(domain().tensors, entry.first, &TensorSpec::name) == 0;
  });
  if (domain().refuse_shapes(saved)) return saved;
  for (const TensorSpec& spec : domain().tensors) {
    Tensor& tensor = saved.tensors.at(spec.name).tensor;
    if (!spec.read) tensor.bytes.clear();
    if (!spec.init) continue;
    if (saved.is_giant && tensor.size() > 1) tensor.period = 1;
    tensor.bytes.resize(tensor.stored_size() * info(tensor.dtype).bytes());
    for (int64_t i = 0; i < tensor.stored_size(); ++i) tensor.set_value(i, *spec.init);
  }
  if (!domain().refuse_values(saved)) domain().derive(saved);
  return saved;
}

std::optional<Finding> KernelRunner::reproduce(const Finding& saved, const Case& given,
                                               int shrink_effort, TargetResult& result) {
  Case test = given;
  std::optional<Defect> defect = confirm(test, &result.coverage);
  for (int run = 1; !defect && saved.intermittent && run < kFlakyRuns; ++run)
    defect = confirm(test, &result.coverage);
  // A case names its autotune configuration by a place in a list, and the list may have changed.
  const bool is_tuned = saved.defect.host && !saved.defect.host->configuration.empty();
  for (uint64_t variant = 0;
       !defect && is_tuned && std::cmp_less(variant, target_->traits().variants); ++variant) {
    test.variant = variant;
    defect = confirm(test, &result.coverage);
  }
  if (test.is_giant) ++result.coverage.cases;
  // A wrong value that the executor saw for itself names a thread, and needs no oracle.
  if (const auto& left_out = result.coverage.giant.left_out;
      !defect && !left_out.empty() && saved.defect.kind == kinds::kWrongValue &&
      saved.defect.site.thread.empty())
    throw Unsupported("{}", left_out.begin()->first);
  if (!defect && saved.intermittent)
    throw Unsupported("{} runs were right, but the finding is flaky, so that proves little",
                      kFlakyRuns);
  if (!defect) {
    for (const auto& [name, stats] : result.coverage.outputs) {
      // That the function no longer raises needs no value to show it.
      if (saved.defect.kind != kinds::kCrash && stats.elements > 0 &&
          stats.unconstrained == stats.elements)
        throw Unsupported("any value of {} would have passed this case", name);
    }
    return std::nullopt;
  }
  Finding now = finding(*defect, test, saved.found_at);
  if (defect->kind == saved.defect.kind) {
    if (!saved.also_seen_as.empty()) now.also_seen_as = saved.also_seen_as;
    now.first_error = saved.first_error;
    now.intermittent = saved.intermittent;
    if (now.defect.hint.empty()) now.defect.hint = saved.defect.hint;
  } else {
    result.notes.push_back("the saved finding was " + saved.defect.signature());
  }
  if (shrink_effort > 0) now = triage(*this, now, shrink_effort * kShrinkEffort).value_or(now);
  if (!now.intermittent) find_contract_met(now, test);
  return now;
}

std::string KernelRunner::standalone_program(const Finding& finding,
                                             const std::filesystem::path& path) {
  if (finding.test.is_giant)
    throw InputError("a giant case cannot be written as a program; call the kernel with {}",
                     describe(finding.test.dims));
  const auto expected_outputs = [&] {
    // A reference that cannot be traced gives no intervals.
    const auto graph = domain().graph_for(finding.test);
    const Oracle oracle(*graph, contract());
    ExpectedOutputs expected;
    for (const auto& [name, node] : graph->outputs)
      expected.accepted[name] = oracle.acceptances(finding.test, name);
    expected.known_wrong = jointly_wrong(*this, finding, expected);
    return expected;
  };
  const TargetFile& file = target_->file();
  Finding as_given = finding;
  as_given.test = with_garbage(domain(), finding.test);
  return file.code->standalone_program(file, as_given, expected_outputs, path);
}

}  // namespace kerncheck
