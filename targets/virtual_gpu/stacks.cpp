#include "targets/virtual_gpu/stacks.hpp"

#include <array>
#include <sstream>

#include "core/results/codec.hpp"
#include "core/util/text.hpp"
#include "ptx/parse/module.hpp"
#include "targets/process/child_process.hpp"
#include "targets/virtual_gpu/environment.hpp"

namespace kerncheck::virtual_gpu {
namespace {

constexpr size_t kMaxCallsShown = 6;

bool mentions(const std::string& text, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(
      parts, [&](const char* part) { return text.find(part) != std::string::npos; });
}

bool is_plumbing_library(const std::string& file) {
  return mentions(file, {"/libkerncheck_", "/libcudart.so", "/libcuda.so", "/libc.so", "/libstdc++",
                         "/libffi", "/libmosaic_gpu_runtime", "/torch/lib/", "/_ctypes",
                         "/cuda_utils.", "/__triton_launcher"});
}

// What nvcc, the toolkit's inline functions and the language's own library put between the user's
// lines.
bool is_plumbing_call(const std::string& function, const std::string& place) {
  return function == "_start" || function.starts_with("__cudaLaunch") ||
         function.find("__device_stub") != std::string::npos ||
         mentions(place, {".stub.c:", "kerncheck-caller:", "/cuda_runtime.h:", "/crt/",
                          "/include/c++/", "/torch/include/"});
}

std::string relative_if_near(const std::string& file) {
  const std::string near =
      std::filesystem::path(file).lexically_proximate(std::filesystem::current_path());
  return near.starts_with("..") ? file : near;
}

}  // namespace

// Inlining can make several calls of one address.
const std::vector<std::string>& FindingReader::calls_at(const runtime::Frame& frame) {
  const auto [entry, is_new] = known_.try_emplace({frame.file, frame.offset});
  std::vector<std::string>& calls = entry->second;
  if (!is_new || is_plumbing_library(frame.file)) return calls;
  const std::string offset = fmt::format("{:#x}", frame.offset),
                    bare = relative_if_near(frame.file) + '+' + offset;
  const CommandResult answer = run_command({"addr2line", "-Cfie", frame.file, offset}, ".");
  std::istringstream lines(answer.status == 0 ? answer.output : "??\n??");
  for (std::string function, place; std::getline(lines, function) && std::getline(lines, place);) {
    if (is_plumbing_call(function, place)) continue;
    const bool has_line = !place.starts_with("??") && !place.ends_with('?');
    calls.push_back((has_line ? relative_if_near(place.substr(0, place.find(" (discr"))) : bare) +
                    (function == "??" ? "" : " in " + ptx::short_name_of(function)));
  }
  return calls;
}

std::vector<std::string> FindingReader::describe(const std::vector<runtime::Frame>& frames) {
  std::vector<std::string> calls;
  for (const runtime::Frame& frame : frames) {
    if (frame.line > 0) {
      if (mentions(frame.file, {"python/kerncheck/", "-packages/kerncheck/", "/kerncheck_guest/",
                                "/multiprocessing/"}))
        continue;
      calls.push_back(
          fmt::format("{}:{} in {}", relative_if_near(frame.file), frame.line, frame.function));
    } else {
      std::ranges::copy(calls_at(frame), std::back_inserter(calls));
    }
  }
  // Behind a deep library, the user's own lines come last.
  if (calls.size() > 2 * kMaxCallsShown) {
    calls.erase(calls.begin() + kMaxCallsShown / 2, calls.end() - kMaxCallsShown);
    calls.insert(calls.begin() + kMaxCallsShown / 2, "...");
  }
  return calls;
}

Finding FindingReader::read(const nlohmann::json& event) {
  const std::vector<uint8_t> packed = nlohmann::json::to_cbor(event.at("finding"));
  auto finding = unpack<Finding>({reinterpret_cast<const char*>(packed.data()), packed.size()});
  HostContext& host = finding.defect.host ? *finding.defect.host : finding.defect.host.emplace();
  if (!event.contains("called_from")) return finding;
  host.called_from = describe(event.at("called_from"));
  host.other_called_from = describe(event.at("other_called_from"));
  host.allocated_at = describe(event.at("allocated_at"));
  host.freed_at = describe(event.at("freed_at"));
  // nvcc gives each kernel a function of the same name on the host.
  if (!host.launch.empty() && host.called_from.size() > 1 &&
      host.called_from[0].ends_with(" in " + finding.target_name))
    host.called_from.erase(host.called_from.begin());
  finding.device = kDeviceName;
  return finding;
}

}  // namespace kerncheck::virtual_gpu
