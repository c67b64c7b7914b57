#include "targets/cuda/kernel.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/formula.hpp"
#include "core/text.hpp"

namespace kerncheck::cuda {
namespace {

constexpr int64_t kMaxBlockThreads = 1024;
constexpr int64_t kMaxSharedBytes = int64_t{227} * 1024;  // The most that any GPU offers a block.
constexpr ptx::Dim3 kMaxGrid{0x7fffffff, 65535, 65535};
constexpr ptx::Dim3 kMaxBlock{1024, 1024, 64};

ptx::Program load(const TargetFile& file, const Compiled& compiled) {
  std::map<std::string, bool> known;
  const auto is_library = [&](const std::string& name) {
    const auto [entry, is_new] = known.try_emplace(name);
    if (is_new) {
      std::error_code ignored;
      const std::string path = std::filesystem::weakly_canonical(name, ignored);
      entry->second = path != file.cuda.source &&
                      std::ranges::any_of(compiled.libraries, [&](const std::string& folder) {
                        return path.starts_with(folder);
                      });
    }
    return entry->second;
  };
  return ptx::load_program(compiled.module, compiled.module.functions.at(compiled.entry),
                           is_library);
}

bool exceeds(const ptx::Dim3& size, const ptx::Dim3& limit, int64_t least) {
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (size[axis] < least || size[axis] > limit[axis]) return true;
  }
  return false;
}

class OneKernel : public KernelSource {
 public:
  explicit OneKernel(const TargetFile& file) : kernel_(file) {}

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    return kernel_.refuse(test);
  }
  const Kernel& kernel_for(const Case& /*test*/) override { return kernel_; }

 private:
  Kernel kernel_;
};

}  // namespace

std::shared_ptr<KernelSource> open(const TargetFile& file) {
  return std::make_shared<OneKernel>(file);
}

int64_t evaluate(const Setting& setting, const char* key, const Case& test) {
  try {
    return evaluate_integer(setting.value, test);
  } catch (const InputError& error) {
    throw InputError("{}: {}: {} (with {})", setting.where, key, error.what(), describe(test.dims));
  }
}

Kernel::Kernel(const TargetFile& file, Compiled compiled)
    : settings_(file.cuda),
      ptx_(std::move(compiled.ptx)),
      entry_(compiled.entry),
      required_block_(compiled.module.functions.at(entry_).required_block),
      max_threads_(
          std::min(compiled.module.functions.at(entry_).max_threads.value_or(kMaxBlockThreads),
                   kMaxBlockThreads)),
      program_(load(file, compiled)),
      arguments_(file.domain, file.cuda.kernel, file.cuda.args, file.cuda.args_where,
                 compiled.parameters, program_.parameter_offsets) {}

ptx::Launch Kernel::geometry(const Case& test) const {
  ptx::Launch launch;
  for (size_t i = 0; i < settings_.grid.size(); ++i)
    launch.grid[i] = evaluate(settings_.grid[i], "grid", test);
  for (size_t i = 0; i < settings_.block.size(); ++i)
    launch.block[i] = evaluate(settings_.block[i], "block", test);
  launch.dynamic_shared = evaluate(settings_.shared, "shared", test);
  return launch;
}

std::optional<std::string> Kernel::refuse(const Case& test) const {
  const ptx::Launch launch = geometry(test);
  if (!check(launch) &&
      element_count({ptx::volume(launch.grid), ptx::volume(launch.block)}) > kMaxThreads) {
    return fmt::format("a launch may have at most {} threads", kMaxThreads);
  }
  return arguments_.refuse(test);
}

ptx::Launch Kernel::launch(const Case& test) const {
  ptx::Launch result = geometry(test);
  result.parameters.resize(program_.parameter_bytes);
  arguments_.fill(test, result);
  result.schedule = test.schedule;
  result.lanes_in_step = settings_.lanes_in_step;
  if (settings_.tensor_cores == "h100") result.tensor_cores = ptx::TensorCores::h100;
  return result;
}

std::optional<Defect> Kernel::check(const ptx::Launch& launch) const {
  const auto invalid = [](const Setting& setting, std::string summary) {
    const size_t colon = setting.where.rfind(':');
    Site site;
    if (colon != std::string::npos)
      site = {setting.where.substr(0, colon), std::stoi(setting.where.substr(colon + 1))};
    return Defect{kinds::kInvalidLaunch, std::move(summary), site, "",
                  "if callers never launch this, narrow the dimensions"};
  };
  if (exceeds(launch.grid, kMaxGrid, 0)) {
    return invalid(settings_.grid[0], fmt::format("the grid ({}) is outside the limit ({})",
                                                  join(launch.grid), join(kMaxGrid)));
  }
  if (ptx::volume(launch.grid) == 0) return std::nullopt;
  if (exceeds(launch.block, kMaxBlock, 1) || ptx::volume(launch.block) > max_threads_) {
    return invalid(
        settings_.block[0],
        fmt::format("the block is ({}), and the kernel takes 1 to {} threads, at most 64 deep",
                    join(launch.block), max_threads_));
  }
  if (required_block_ && launch.block != *required_block_) {
    return invalid(settings_.block[0],
                   fmt::format("the block is ({}), and the kernel requires ({})",
                               join(launch.block), join(*required_block_)));
  }
  if (launch.dynamic_shared < 0 ||
      launch.dynamic_shared > kMaxSharedBytes - program_.shared_bytes) {
    return invalid(
        settings_.shared,
        fmt::format("{} bytes of dynamic and {} of static shared memory do not fit the limit of {}",
                    launch.dynamic_shared, program_.shared_bytes, kMaxSharedBytes));
  }
  return std::nullopt;
}

}  // namespace kerncheck::cuda
