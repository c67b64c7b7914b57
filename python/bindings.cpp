// kerncheck._core: the campaign and the oracle, for functions that live in the calling process.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <nlohmann/json.hpp>

#include "core/results/codec.hpp"
#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "fuzz/kernels/recorded_tensors.hpp"
#include "fuzz/kernels/tiers.hpp"
#include "fuzz/models/model_check.hpp"
#include "fuzz/search/search.hpp"
#include "reports/json_report.hpp"
#include "reports/terminal.hpp"

namespace kerncheck {
namespace {

namespace nb = nanobind;

using Arrays = std::map<std::string, std::tuple<std::string, Shape, nb::bytes>>;
// The text for a terminal, report.json, each finding's inputs, and the first finding as it is
// saved.
using Answer = std::tuple<std::string, std::string, std::vector<Arrays>, std::string>;

TargetOptions setup_with(const nb::callable& serve, const std::string& contract, bool on_gpu,
                         std::optional<double> memory) {
  const auto link = [&serve](const std::string& request) {
    const auto reply = nb::cast<nb::bytes>(serve(nb::bytes(request.data(), request.size())));
    return std::string(reply.c_str(), reply.size());
  };
  return {.device = on_gpu ? DeviceChoice::gpu : DeviceChoice::cpu,
          .contract = contract,
          .memory = memory.value_or(kDefaultMemory),
          .forgives_reference = true,
          .interpreter = std::make_shared<python::Interpreter>(python::ServerLink(link))};
}

Answer answer(const TargetResult& result, std::optional<uint64_t> seed) {
  std::vector<Arrays> inputs;
  for (const Finding& finding : result.findings) {
    Arrays& arrays = inputs.emplace_back();
    for (const auto& [name, slice] : finding.test.tensors) {
      const Tensor& tensor = slice.tensor;
      if (!tensor.bytes.empty() && tensor.period == 0)
        arrays[name] = {std::string(info(tensor.dtype).name), tensor.shape,
                        nb::bytes(tensor.bytes.data(), tensor.bytes.size())};
    }
  }
  const std::string& device = result.device.description;
  return {format_result(result) + (device.empty() ? "" : "  ran on " + device),
          format_json({seed, {result}}), std::move(inputs),
          result.findings.empty() || !result.findings[0].defect.host
              ? ""
              : nlohmann::json::from_cbor(pack(result.findings[0]))
                    .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)};
}

// Leaves what cli/replay_check.cpp reads.
void write_replay(KernelRunner& runner, TargetResult result, const std::filesystem::path& folder,
                  bool emits) {
  for (const Finding& finding : result.findings)
    save_finding(finding, folder / finding_path(finding));
  try {
    if (emits && !result.findings.empty())
      write_file(folder / "script.py", runner.standalone_program(result.findings[0], "script.py"));
  } catch (const InputError& error) {
    result.add_note(error.what());
  }
  write_file(folder / "report.json", format_json({std::nullopt, {result}}));
}

// `caller` is as HostContext has it. If there is a `replay_folder`, its saved case runs first.
Answer check(const std::string& target, const std::string& name, const nb::callable& serve,
             const std::string& contract, bool on_gpu, std::optional<double> memory,
             const std::string& tier, const std::vector<std::string>& regimes,
             std::optional<int64_t> runs, std::optional<double> seconds, uint64_t seed,
             const nb::callable& show_progress, const std::string& caller,
             const std::string& replay_folder, bool emits) {
  KernelRunner runner(parse_target_file(target, name), setup_with(serve, contract, on_gpu, memory));
  SearchPlan plan = plan_for_tier(runner, {tier, regimes, runs, seconds, seed});
  plan.fail_fast = true;
  if (!replay_folder.empty()) plan.earlier = {load_finding(replay_folder + "/saved.json")};
  const SearchListener listener{
      .on_progress = [&](const TargetResult& result) { show_progress(format_progress(result)); }};
  TargetResult result = runner.make_search(plan, listener)->run();
  for (Finding& finding : result.findings) {
    if (!finding.defect.host || caller.empty()) continue;
    const auto place = nlohmann::json::parse(caller);
    finding.defect.host->caller = caller;
    finding.target_file = (std::filesystem::path(place.at("folder").get<std::string>()) /
                           place.at("file").get<std::string>())
                              .lexically_normal();
  }
  if (!replay_folder.empty()) write_replay(runner, result, replay_folder, emits);
  return answer(result, seed);
}

Answer judge(const std::string& target, const nb::callable& serve, const std::string& contract,
             std::optional<double> memory, const Arrays& inputs, const Arrays& outputs) {
  const auto tensors = [](const Arrays& arrays) {
    Outputs result;
    for (const auto& [name, array] : arrays) {
      const auto& [dtype, shape, bytes] = array;
      result[name] = {parse_dtype(dtype), shape, {bytes.c_str(), bytes.c_str() + bytes.size()}};
    }
    return result;
  };
  return answer(
      judge_recording(
          parse_target_file(target, "judge"), setup_with(serve, contract, false, memory),
          [&](const Domain&) { return RecordedTensors{tensors(inputs), tensors(outputs)}; }),
      std::nullopt);
}

Answer check_tags(const std::string& name, const nb::callable& serve) {
  const TargetOptions setup = setup_with(serve, "", false, std::nullopt);
  return answer(check_model({.model = ":model"}, name, ":model", *setup.interpreter).result,
                std::nullopt);
}

}  // namespace
}  // namespace kerncheck

NB_MODULE(_core, module) {
  using namespace kerncheck;
  using nb::literals::operator""_a;
  nb::register_exception_translator([](const std::exception_ptr& error, void* /*payload*/) {
    try {
      std::rethrow_exception(error);
    } catch (const InputError& cause) {
      PyErr_SetString(PyExc_ValueError, cause.what());
    }
  });
  module.attr("version") = KERNCHECK_VERSION;
  module.def("dtype_name", [](const std::string& spelling) {
    return std::string(info(parse_dtype(spelling)).name);
  });
  module.def("check", check, "target"_a, "name"_a, "serve"_a, "contract"_a, "on_gpu"_a,
             "memory"_a.none(), "tier"_a, "regimes"_a, "runs"_a.none(), "seconds"_a.none(),
             "seed"_a, "show_progress"_a, "caller"_a, "replay_folder"_a, "emits"_a);
  module.def("check_tags", check_tags, "name"_a, "serve"_a);
  module.def("judge", judge, "target"_a, "serve"_a, "contract"_a, "memory"_a.none(), "inputs"_a,
             "outputs"_a);
}
