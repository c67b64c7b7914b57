#include "ptx/replay/saved_launch.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "core/util/error.hpp"
#include "core/util/shallow_json.hpp"
#include "ptx/checkers/checked_executor.hpp"
#include "ptx/device/launch_limits.hpp"

namespace kerncheck::ptx {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kMaxSavedBytes = 16 << 20;
constexpr size_t kMaxSavedPtxBytes = 32 << 20;

std::string to_hex(std::span<const uint8_t> bytes) {
  std::string hex;
  for (const uint8_t byte : bytes)
    hex.append({"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]});
  return hex;
}

std::vector<uint8_t> from_hex(const std::string& hex) {
  std::vector<uint8_t> bytes(hex.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (std::from_chars(&hex[2 * i], &hex[2 * i] + 2, bytes[i], 16).ptr != &hex[2 * i] + 2)
      throw InputError("its memory is not hexadecimal");
  }
  return bytes;
}

// Undefined bytes are listed as runs: a first byte, an end, and where their value came from, which
// is -1 if they were never written, and else a position in `causes`.
Json save_memory(const TrackedBytes& bytes, const OriginArchive& archive,
                 std::map<Origin, size_t>& known, Json& causes) {
  Json runs = Json::array();
  for (uint64_t at = 0; bytes.mask() && at < bytes.size();) {
    const uint64_t first = at++;
    if (bytes.undefined_bits(first) == 0) continue;
    const std::optional<Origin> origin = bytes.origin(first);
    while (at < bytes.size() && bytes.undefined_bits(at) == bytes.undefined_bits(first) &&
           bytes.origin(at) == origin)
      ++at;
    if (origin && known.try_emplace(*origin, causes.size()).second) {
      const Defect cause = archive.explain(*origin);
      causes.push_back(
          {cause.kind, cause.summary, cause.site.file, cause.site.line, origin->is_harmless()});
    }
    runs.push_back({first, at, bytes.undefined_bits(first),
                    origin ? static_cast<int64_t>(known.at(*origin)) : -1});
  }
  return {{"data", to_hex({bytes.data(), bytes.size()})}, {"undefined", runs}};
}

TrackedBytes load_memory(const Json& saved, const std::vector<Origin>& causes) {
  const std::vector<uint8_t> data = from_hex(saved.at("data"));
  TrackedBytes bytes;
  bytes.reset_defined(data, data.size());
  for (const Json& run : saved.at("undefined")) {
    const uint64_t first = run.at(0), end = run.at(1);
    const int64_t cause = run.at(3);
    if (first > end || end > data.size() || cause >= std::ssize(causes))
      throw InputError("it has undefined bytes out of range");
    if (cause < 0) bytes.make_unwritten(first, end - first);
    for (uint64_t at = first; cause >= 0 && at < end; ++at)
      bytes.set_undefined_bits(at, run.at(2), causes[cause]);
  }
  std::ranges::copy(data, bytes.data());
  return bytes;
}

Launch launch_of(const Json& saved) {
  Launch launch{.grid = saved.at("grid"),
                .block = saved.at("block"),
                .dynamic_shared = saved.at("shared"),
                .parameters = from_hex(saved.at("parameters")),
                .schedule = saved.at("schedule"),
                .tensor_cores = saved.at("tensor_cores"),
                .lanes_in_step = saved.at("lanes_in_step"),
                .scatters_may_race = saved.at("scatters_may_race"),
                .proves_hangs = true,
                .grid_barrier = saved.at("grid_barrier"),
                .multiprocessors = saved.at("multiprocessors")};
  if (saved.contains("cluster")) launch.cluster = saved.at("cluster").get<Dim3>();
  for (size_t axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] < 1 || launch.grid[axis] > kMaxGrid[axis] || launch.block[axis] < 1 ||
        launch.block[axis] > kMaxBlock[axis])
      throw InputError("its grid or its block is out of range");
  }
  if (volume(launch.block) > kMaxBlockThreads || launch.multiprocessors < 1 ||
      launch.dynamic_shared < 0 || launch.dynamic_shared > kMaxNearBytes)
    throw InputError("no GPU could start it");
  return launch;
}

void load_device(const Json& saved, const DecodedKernel& kernel, Device& device) {
  device.avoid_host_addresses();
  std::vector<Origin> causes;
  for (const Json& cause : saved.at("causes")) {
    causes.push_back({0, Origin::Cause::unwritten, 0, device.next_launch(), cause.at(4)});
    device.origins().add(causes.back(), {cause.at(0), cause.at(1), {cause.at(2), cause.at(3)}});
  }
  for (const Json& one : saved.at("allocations")) {
    Allocation& allocation =
        device.place(one.at("address"), load_memory(one, causes), one.at("name"));
    if (one.at("is_freed")) Device::set_freed(allocation, true);
  }
  const Device::ModuleInstance& module = device.place_variables(kernel);
  for (const Symbol& symbol : kernel.symbols) {
    if (!symbol.is_in_module() || !symbol.relocations.empty()) continue;
    TrackedBytes bytes = load_memory(saved.at("variables").at(symbol.ptx_name), causes);
    if (std::cmp_not_equal(bytes.size(), symbol.bytes))
      throw InputError("{} has another size in its code", symbol.name);
    module.variables.at(symbol.variable_id)->bytes = std::move(bytes);
  }
}

}  // namespace

DecodedKernel KernelText::decode(const Module& module) const {
  const auto kernel = module.functions.find(entry);
  if (kernel == module.functions.end() || kernel->second.body.empty())
    throw InputError("{} has no kernel {}", module_name, entry);
  std::map<std::string, bool> known;
  const auto is_library = [&](const std::string& file) {
    const auto [answer, is_new] = known.try_emplace(file);
    if (is_new) {
      std::error_code ignored;
      const std::string path = std::filesystem::weakly_canonical(file, ignored);
      answer->second = std::ranges::any_of(library_folders, [&](const std::string& folder) {
        return path.find(folder) != std::string::npos;
      });
    }
    return answer->second;
  };
  return decode_kernel(module, kernel->second, is_library, Host::present);
}

std::string save_launch(const KernelText& text, LaunchContext& context) {
  uint64_t bytes = 0;
  for (const Region* region : context.memory.regions())
    bytes += region->allocation ? region->memory->size() : 0;
  if (bytes > kMaxSavedBytes || text.ptx.size() > kMaxSavedPtxBytes) return "";
  const Launch& launch = *context.launch;
  Json saved = {{"ptx", text.ptx},
                {"module", text.module_name},
                {"entry", text.entry},
                {"libraries", text.library_folders},
                {"grid", launch.grid},
                {"block", launch.block},
                {"shared", launch.dynamic_shared},
                {"parameters", to_hex(launch.parameters)},
                {"schedule", launch.schedule},
                {"tensor_cores", launch.tensor_cores},
                {"lanes_in_step", launch.lanes_in_step},
                {"scatters_may_race", launch.scatters_may_race},
                {"grid_barrier", launch.grid_barrier},
                {"multiprocessors", launch.multiprocessors},
                {"allocations", Json::array()},
                {"variables", Json::object()}};
  if (launch.cluster) saved["cluster"] = *launch.cluster;
  std::map<Origin, size_t> known;
  Json causes = Json::array();
  const std::vector<Symbol>& symbols = context.kernel->symbols;
  for (const Region* region : context.memory.regions()) {
    if (!region->allocation) continue;
    Allocation& allocation = *region->allocation;
    TrackedBytes before;
    // The host's own memory may be gone once it is freed.
    allocation.is_freed ? before.reset_defined({}, allocation.bytes.size())
                        : void(before = context.memory.contents_before(allocation));
    Json memory = save_memory(before, context.memory.device().origins(), known, causes);
    if (region->index < symbols.size()) {
      saved["variables"][symbols[region->index].ptx_name] = std::move(memory);
      continue;
    }
    memory.update({{"address", allocation.address},
                   {"name", region->name},
                   {"is_freed", allocation.is_freed}});
    saved["allocations"].push_back(std::move(memory));
  }
  saved["causes"] = std::move(causes);
  return saved.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::vector<Defect> replay_launch(const std::string& saved) {
  return in_context("the finding's launch is not readable", [&] {
    try {
      const Json json = parse_shallow<Json>(saved, true);
      const KernelText text{json.at("ptx"), json.at("module"), json.at("entry"),
                            json.at("libraries")};
      const DecodedKernel kernel = text.decode(parse_module(text.ptx, text.module_name));
      Device device;
      load_device(json, kernel, device);
      std::vector<Defect> defects;
      CheckedExecutor(kernel).run(device, launch_of(json), kStepsBeforeHangProof,
                                  [&](const Outcome& outcome, LaunchContext& context) {
                                    if (outcome.defect) return defects.push_back(*outcome.defect);
                                    for (const Origin origin : context.memory.stored_origins()) {
                                      if (origin.is_harmless()) continue;
                                      defects.push_back(device.origins().explain(origin));
                                      defects.back().summary += " is left in memory";
                                    }
                                  });
      return defects;
    } catch (const Json::exception& error) {
      throw InputError("{}", error.what());
    }
  });
}

}  // namespace kerncheck::ptx
