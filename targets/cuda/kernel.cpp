#include "targets/cuda/kernel.hpp"

#include <algorithm>
#include <map>

#include "core/spec/formula.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "ptx/device/launch_limits.hpp"

namespace kerncheck::cuda {
namespace {

ptx::DecodedKernel load(const CudaSection& section, const CompiledKernel& compiled) {
  std::map<std::string, bool> known;
  const auto is_library = [&](const std::string& name) {
    const auto [entry, is_new] = known.try_emplace(name);
    if (is_new) {
      std::error_code ignored;
      const std::string path = std::filesystem::weakly_canonical(name, ignored);
      entry->second = path != section.source &&
                      std::ranges::any_of(compiled.library_folders, [&](const std::string& folder) {
                        return path.starts_with(folder);
                      });
    }
    return entry->second;
  };
  return ptx::decode_kernel(compiled.module, compiled.module.functions.at(compiled.entry),
                            is_library);
}

void require_variables(const CudaSection& section, const ptx::Module& module) {
  std::set<std::string> names;
  for (const ptx::Variable& variable : module.variables) {
    if (variable.space == ptx::Space::global)
      names.insert(ptx::variable_source_name(variable.name));
  }
  for (const std::string& name : section.host_resets) {
    if (names.contains(name)) continue;
    throw InputError("{}: host_resets has '{}', which is no __device__ variable of {}",
                     section.resets_where, name, section.source.filename().string());
  }
}

bool exceeds(const ptx::Dim3& size, const ptx::Dim3& limit, int64_t least) {
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (size[axis] < least || size[axis] > limit[axis]) return true;
  }
  return false;
}

class OneKernel : public KernelSource {
 public:
  OneKernel(const CudaSection& section, const TargetFile& file) : kernel_(section, file) {}

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    return kernel_.refuse(test);
  }
  const Kernel& kernel_for(const Case& /*test*/) override { return kernel_; }

 private:
  Kernel kernel_;
};

}  // namespace

std::shared_ptr<KernelSource> single_kernel(const CudaSection& section, const TargetFile& file) {
  return std::make_shared<OneKernel>(section, file);
}

std::optional<std::string> refuse_size(const Case& test, int64_t blocks, int64_t threads) {
  // The race detector numbers blocks in 32 bits.
  if (test.is_giant)
    return blocks >> 32 == 0
               ? std::nullopt
               : std::optional<std::string>("a launch must have fewer than 2^32 blocks");
  if (element_count({blocks, threads}) <= kMaxThreads) return std::nullopt;
  return fmt::format("a launch may have at most {} threads", kMaxThreads);
}

int64_t evaluate(const FormulaSetting& setting, const char* key, const Case& test) {
  try {
    return evaluate_integer(setting.value, test);
  } catch (const InputError& error) {
    throw InputError("{}: {}: {} (with {})", setting.where, key, error.what(), describe(test.dims));
  }
}

Kernel::Kernel(const CudaSection& section, const Domain& domain, CompiledKernel compiled)
    : section_(section),
      ptx_(std::move(compiled.ptx)),
      entry_(compiled.entry),
      ptx_version_(compiled.module.version),
      arch_(compiled.arch),
      address_(compiled.address),
      inputs_(compiled.inputs),
      registers_(compiled.registers),
      required_block_(compiled.module.functions.at(entry_).required_block),
      max_threads_(
          std::min(compiled.module.functions.at(entry_).max_threads.value_or(kMaxBlockThreads),
                   kMaxBlockThreads)),
      program_(load(section, compiled)),
      arguments_(domain, section.kernel, section.args, section.args_where, compiled.parameters,
                 program_.parameter_offsets) {
  require_variables(section, compiled.module);
}

ptx::Launch Kernel::geometry(const Case& test) const {
  ptx::Launch launch;
  for (size_t i = 0; i < section_.grid.size(); ++i)
    launch.grid[i] = evaluate(section_.grid[i], "grid", test);
  for (size_t i = 0; i < section_.block.size(); ++i)
    launch.block[i] = evaluate(section_.block[i], "block", test);
  launch.dynamic_shared = evaluate(section_.shared, "shared", test);
  return launch;
}

std::optional<std::string> Kernel::refuse(const Case& test) const {
  const ptx::Launch launch = geometry(test);
  if (auto reason = refuse_size(test, ptx::volume(launch.grid), ptx::volume(launch.block));
      reason && !check(launch))
    return reason;
  return arguments_.refuse(test);
}

ptx::Launch Kernel::launch(const Case& test) const {
  ptx::Launch result = geometry(test);
  result.parameters.resize(program_.parameter_bytes);
  arguments_.fill(test, result);
  result.schedule = test.schedule;
  result.lanes_in_step = section_.lanes_in_step;
  if (section_.tensor_cores == "ada") result.tensor_cores = ptx::TensorCores::ada;
  if (section_.tensor_cores == "h100") result.tensor_cores = ptx::TensorCores::h100;
  return result;
}

std::optional<Defect> Kernel::check(const ptx::Launch& launch) const {
  const auto invalid = [](const FormulaSetting& setting, std::string summary) {
    const size_t colon = setting.where.rfind(':');
    Site site;
    if (colon != std::string::npos)
      site = {setting.where.substr(0, colon), std::stoi(setting.where.substr(colon + 1))};
    return Defect{kinds::kInvalidLaunch, std::move(summary), site, "",
                  "if callers never launch this, narrow the dimensions"};
  };
  if (exceeds(launch.grid, kMaxGrid, 0)) {
    return invalid(section_.grid[0], fmt::format("the grid ({}) is outside the limit ({})",
                                                 join(launch.grid), join(kMaxGrid)));
  }
  if (ptx::volume(launch.grid) == 0) return std::nullopt;
  if (const auto& cluster = program_.required_cluster) {
    if (std::string why = why_no_clusters(launch.grid, *cluster, kMaxCluster); !why.empty())
      return invalid(section_.grid[0], std::move(why));
  }
  if (exceeds(launch.block, kMaxBlock, 1) || ptx::volume(launch.block) > max_threads_) {
    return invalid(
        section_.block[0],
        fmt::format("the block is ({}), and the kernel takes 1 to {} threads, at most 64 deep",
                    join(launch.block), max_threads_));
  }
  if (required_block_ && launch.block != *required_block_) {
    return invalid(section_.block[0], fmt::format("the block is ({}), and the kernel requires ({})",
                                                  join(launch.block), join(*required_block_)));
  }
  if (const int64_t most = max_threads_with(registers_.value_or(0));
      ptx::volume(launch.block) > most) {
    Defect defect = invalid(
        section_.block[0],
        fmt::format(
            "the block has {} threads, and on {} each takes {} registers, so at most {} fit",
            ptx::volume(launch.block), arch_, registers_.value_or(0), most));
    defect.hint =
        "launch smaller blocks, or give the kernel __launch_bounds__ so that ptxas uses fewer "
        "registers";
    return defect;
  }
  const int64_t static_shared = program_.shared_bytes - program_.reserved_shared_bytes;
  if (launch.dynamic_shared < 0 ||
      launch.dynamic_shared > max_shared_bytes(arch_) - static_shared) {
    return invalid(
        section_.shared,
        fmt::format(
            "{} bytes of dynamic and {} of static shared memory do not fit the limit of {} on {}",
            launch.dynamic_shared, static_shared, max_shared_bytes(arch_), arch_));
  }
  return std::nullopt;
}

std::string relaunch_hint(const std::vector<std::string>& changed) {
  return fmt::format(
      "the first launch was right, but left {0} changed; have the kernel restore {1}, or if the "
      "host does that before each launch, declare host_resets = [\"{2}\"]",
      join(changed, " and "), changed.size() == 1 ? "it" : "them", join(changed, "\", \""));
}

}  // namespace kerncheck::cuda
