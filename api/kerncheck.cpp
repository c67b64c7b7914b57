#include "api/kerncheck.hpp"

#include <stdexcept>

#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "fuzz/kernels/recorded_tensors.hpp"
#include "reports/json_report.hpp"
#include "reports/terminal.hpp"
#include "targets/file/toml_value.hpp"
#include "targets/process/child_process.hpp"

namespace kerncheck {
namespace {

Report report_of(const RunResult& run, std::string text, const std::filesystem::path& out) {
  Report report{.verdict = name_of(run.verdict()), .text = std::move(text)};
  for (const TargetResult& target : run.targets) {
    report.cases += target.coverage.cases;
    for (const Finding& finding : target.findings) {
      report.findings.push_back(
          {finding.defect.kind, finding.defect.signature(), finding.defect.summary,
           out.empty() ? out : out / finding_path(finding), finding.in_report.known.has_value()});
    }
  }
  return report;
}

// A search forks and takes signals, which the caller's threads and handlers must not meet.
Report run_as_command(const char* name, const std::string& target, std::vector<std::string> words,
                      std::filesystem::path out) {
  if (out.empty()) out = "kerncheck-out" / std::filesystem::path(target).stem();
  words.insert(words.begin(), {installed_folder() / "bin/kerncheck", name});
  words.insert(words.end(), {"--out=" + out.string(), "--", target});
  CommandResult result = run_command(words, ".");
  if (result.status == 2) throw std::invalid_argument(result.output);
  const Verdict told = result.status == 0   ? Verdict::pass
                       : result.status == 1 ? Verdict::fail
                                            : Verdict::inconclusive;
  const RunResult run = exists(out / "report.json") ? load_report(out) : RunResult{};
  // After a crash, the folder may hold an earlier run's report.
  if (run.verdict() != told) return {.verdict = name_of(told), .text = std::move(result.output)};
  return report_of(run, std::move(result.output), out);
}

Outputs copies_of(const std::map<std::string, Array>& arrays) {
  Outputs tensors;
  for (const auto& [name, array] : arrays) {
    Tensor& tensor = tensors[name] = Tensor::zeros(parse_dtype(array.dtype), array.shape);
    if (tensor.bytes.empty()) continue;
    if (!array.data) throw InputError("the array {} has no data", name);
    std::memcpy(tensor.bytes.data(), array.data, tensor.bytes.size());
  }
  return tensors;
}

}  // namespace

Report fuzz(const std::string& target, const std::vector<std::string>& flags,
            const std::string& out) {
  return run_as_command("fuzz", target, flags, out);
}

Report conform(const std::string& target, const std::vector<std::string>& flags,
               const std::string& out) {
  return run_as_command("conform", target, flags, out);
}

Report judge(const std::string& spec, const std::map<std::string, Array>& inputs,
             const std::map<std::string, Array>& outputs, const std::string& contract) {
  std::map<std::string, Array> all = outputs;
  all.insert(inputs.begin(), inputs.end());
  std::string text = fmt::format("spec = {}\n[tensors]\n", in_quotes(spec));
  for (const auto& [name, array] : all) {
    text += fmt::format("{} = {{ dtype = {}, shape = {} }}\n", in_quotes(name),
                        in_quotes(array.dtype), bracketed(array.shape));
  }
  try {
    const auto record = [&](const Domain& domain) {
      for (const TensorSpec& tensor : domain.tensors) {
        if (outputs.contains(tensor.name) && !tensor.assigned)
          throw InputError("the spec does not assign the output {}", tensor.name);
      }
      return RecordedTensors{copies_of(inputs), copies_of(outputs)};
    };
    const TargetResult result =
        judge_recording(parse_target_file(text, "judge"), {.contract = contract}, record);
    return report_of({std::nullopt, {result}}, format_result(result), "");
  } catch (const InputError& error) {
    throw std::invalid_argument(error.what());
  } catch (const Unsupported& reason) {
    return {.verdict = name_of(Verdict::inconclusive), .text = reason.what()};
  }
}

}  // namespace kerncheck
