// What a GPU asks of a launch before it starts one.

#include <cstring>

#include "core/util/text.hpp"
#include "runtime/gpu/launcher.hpp"

namespace kerncheck::runtime {
namespace {

// A block of this size fits whatever its registers, and so needs no run of ptxas.
constexpr int64_t kThreadsThatAlwaysFit = 256;

constexpr size_t kMaxNameBytes = 300;

bool is_within(const ptx::Dim3& size, const ptx::Dim3& limit) {
  return std::ranges::equal(
      size, limit, [](int64_t given, int64_t most) { return given >= 1 && given <= most; });
}

}  // namespace

void LaunchRequest::take_arguments(void* const* arguments) {
  const Kernel::Code& code = kernel->code();
  require(arguments != nullptr || code.parameter_sizes.empty());
  parameters.assign(code.decoded.parameter_bytes, 0);
  for (size_t i = 0; i < code.parameter_sizes.size(); ++i)
    std::memcpy(&parameters[code.decoded.parameter_offsets[i]], arguments[i],
                code.parameter_sizes[i]);
}

std::string LaunchRequest::describe() const {
  const std::string name = ptx::demangle(kernel->entry());
  return fmt::format(
      "{}{} with grid ({}), block ({}){}", name.substr(0, kMaxNameBytes),
      name.size() > kMaxNameBytes ? "..." : "", join(grid, ","), join(block, ","),
      dynamic_shared > 0 ? fmt::format(", {} bytes of dynamic shared memory", dynamic_shared) : "");
}

int Launcher::resident_blocks(Kernel& kernel, int64_t threads, int64_t dynamic_shared) const {
  if (threads > kernel.code().max_threads) return 0;
  return arch_.resident_blocks(threads, kernel.registers().value_or(kUsualRegisters),
                               kernel.code().static_shared() + dynamic_shared);
}

std::optional<Refusal> Launcher::refusal_of(const LaunchRequest& request) const {
  Kernel& kernel = *request.kernel;
  const Kernel::Code& code = kernel.code();
  if (!is_within(request.grid, kMaxGrid))
    return Refusal{cudaErrorInvalidConfiguration,
                   fmt::format("the grid ({}) is outside the limits of 1 to ({})",
                               join(request.grid), join(kMaxGrid))};
  if (!is_within(request.block, kMaxBlock) || ptx::volume(request.block) > kMaxBlockThreads)
    return Refusal{
        cudaErrorInvalidConfiguration,
        fmt::format("the block is ({}), and a GPU takes 1 to {} threads, at most 64 deep",
                    join(request.block), kMaxBlockThreads)};
  const ptx::Dim3 cluster = request.cluster_size();
  if (request.cluster && *request.cluster != cluster)
    return Refusal{cudaErrorInvalidClusterSize,
                   fmt::format("the cluster is ({}), and the kernel requires ({})",
                               join(*request.cluster), join(cluster))};
  if (std::string why =
          why_no_clusters(request.grid, cluster, arch_.number >= 90 ? kernel.max_cluster : 1);
      !why.empty())
    return Refusal{cudaErrorInvalidClusterSize, std::move(why)};
  const int64_t threads = ptx::volume(request.block);
  if (threads > code.max_threads)
    return Refusal{cudaErrorInvalidValue,
                   fmt::format("the block has {} threads, and the kernel's launch bounds allow {}",
                               threads, code.max_threads)};
  if (code.required_block && request.block != *code.required_block)
    return Refusal{cudaErrorInvalidValue,
                   fmt::format("the block is ({}), and the kernel requires ({})",
                               join(request.block), join(*code.required_block))};
  if (const int64_t most = kernel.dynamic_shared_limit();
      request.dynamic_shared < 0 || request.dynamic_shared > most) {
    return Refusal{cudaErrorInvalidValue,
                   fmt::format("it asks for {} bytes of dynamic shared memory, and may have {} "
                               "until cudaFuncSetAttribute allows more",
                               request.dynamic_shared, most)};
  }
  if (threads > kThreadsThatAlwaysFit && !kernel.registers())
    reporter_.note(kernel.short_name(),
                   "whether its registers fit was not checked, since no ptxas here takes its PTX");
  if (threads > kThreadsThatAlwaysFit &&
      threads > max_threads_with(kernel.registers().value_or(0))) {
    return Refusal{
        cudaErrorLaunchOutOfResources,
        fmt::format(
            "the block has {} threads, and on {} each takes {} registers, so at most {} fit",
            threads, arch_.name(), *kernel.registers(), max_threads_with(*kernel.registers()))};
  }
  if (!request.is_cooperative) return std::nullopt;
  const int64_t room =
      int64_t{arch_.multiprocessors} * resident_blocks(kernel, threads, request.dynamic_shared);
  if (ptx::volume(request.grid) <= room) return std::nullopt;
  return Refusal{cudaErrorCooperativeLaunchTooLarge,
                 fmt::format("it is cooperative and has {} blocks, and {} fit at once",
                             ptx::volume(request.grid), room)};
}

}  // namespace kerncheck::runtime
