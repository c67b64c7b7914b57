// Writes a finding on a Python function, a Triton kernel or a host function as a script that needs
// no kerncheck.

#include <sstream>

#include "core/spec/formula.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "targets/python/link.hpp"
#include "targets/python/packet.hpp"
#include "targets/python/python_target.hpp"

namespace kerncheck::python {
namespace {

constexpr int64_t kMaxScriptElements = 1 << 20;

// JSON has no infinity and no NaN.
Json number_text(double value) { return fmt::format("{}", value); }

Json script_tensor(const TensorSpec& spec, const TensorSlice& slice,
                   const ExpectedOutputs& expected) {
  const Tensor& tensor = slice.tensor;
  if (tensor.size() > kMaxScriptElements || slice.view().span() > kMaxCaseElements)
    throw InputError("--emit takes at most {} elements with modest gaps, and {} has more",
                     kMaxScriptElements, spec.name);
  if (info(spec.dtype).bits == 4)
    throw InputError("--emit cannot write a script for {}, which has 4 bits", spec.name);
  Json item{{"dtype", info(spec.dtype).name},
            {"shape", tensor.shape},
            {"strides", slice.layout.strides},
            {"start", slice.layout.start},
            {"may_change", spec.assigned || spec.scratch}};
  if (spec.read)
    item["hex"] = join(tensor.bytes, "", [](uint8_t byte) { return fmt::format("{:02x}", byte); });
  if (const auto found = expected.accepted.find(spec.name); found != expected.accepted.end()) {
    item["accepted"] = Json::array();
    for (const Acceptance& one : found->second)
      item["accepted"].push_back({number_text(one.low), number_text(one.high), one.nan});
  }
  return item;
}

// A module of the package as part of one script: with no docstring, and no imports of its
// neighbours.
std::string module_text(const char* name) {
  const std::string whole = read_file(package_folder() / name, 1);
  std::istringstream lines(whole.substr(whole.find("\"\"\"\n") + 4));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("from .")) text += line + '\n';
  }
  return text + "\n\n";
}

}  // namespace

Json script_arguments(const std::vector<FormulaSetting>& args, const Case& test) {
  Json all = Json::array();
  for (const FormulaSetting& arg : args) {
    if (test.tensors.contains(arg.text)) {
      all.push_back({{"tensor", arg.text}});
    } else {
      all.push_back(is_real(arg.value) ? Json{{"real", number_text(evaluate_real(arg.value, test))}}
                                       : Json(evaluate_integer(arg.value, test)));
    }
  }
  return all;
}

std::string write_script(Json code, const TargetFile& file, const Finding& finding,
                         const ExpectedOutputs& expected, const std::filesystem::path& path) {
  const Defect& defect = finding.defect;
  if (path.extension() != ".py")
    throw InputError("--emit writes Python for this target, so name a .py file, not {}",
                     path.string());
  if (defect.judge == Judge::rerun || defect.judge == Judge::simulated_rounding ||
      defect.kind == kinds::kLossyReference)
    throw InputError(
        "--emit needs bounds for each element, and this finding has none; `repro` replays it");
  code.update({{"folder", file.path.parent_path().string()},
               {"variant", finding.test.variant},
               {"kind", defect.kind},
               {"finding", defect.summary},
               {"device", finding.device == "cpu" && code.contains("function") ? "cpu" : "cuda"},
               {"outputs", Json::array()}});
  for (const TensorSpec& spec : file.domain.tensors) {
    code["tensors"][spec.name] = script_tensor(spec, finding.test.tensors.at(spec.name), expected);
    if (spec.assigned) code["outputs"].push_back(spec.name);
  }
  std::string text =
      "# Runs one case that kerncheck found, with PyTorch and no kerncheck. The case is at the "
      "end.\n# Exits 1 while the bug is there, 0 once it is gone, and 3 if it cannot tell.\n";
  text += module_text("standalone/calls.py") + module_text("standalone/autotuning.py");
  if (code.value("function", "").find("[for ") != std::string::npos)
    text += module_text("standalone/kernelbench.py");
  if (code.contains("caller")) text += module_text("standalone/reentry.py");
  text += module_text("standalone/harness.py");
  // Inside JSON's strings, an apostrophe may be written so that it cannot end Python's.
  std::istringstream lines(
      replace_all(code.dump(1, ' ', true, Json::error_handler_t::replace), "'", "\\u0027"));
  text += "CASE = r'''\n";
  std::string joined;
  for (std::string line; std::getline(lines, line);) {
    joined += line.substr(line.find_first_not_of(' ')) + (line.ends_with(',') ? " " : "");
    if (joined.size() >= 80) text += std::exchange(joined, "") + '\n';
  }
  return text + joined + "\n'''\nmain(json.loads(CASE))\n";
}

}  // namespace kerncheck::python
