// How many clusters fit on the GPU, and how large they may be.

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

cudaLaunchConfig_t for_runtime(const CUlaunchConfig& launch) {
  return {{launch.gridDimX, launch.gridDimY, launch.gridDimZ},
          {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
          launch.sharedMemBytes,
          launch.hStream,
          reinterpret_cast<cudaLaunchAttribute*>(launch.attrs),
          launch.numAttrs};
}

}  // namespace

extern "C" {

// A real GPU may fit fewer, since a cluster cannot span two of its groups of multiprocessors.
cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* handle,
                                           const cudaLaunchConfig_t* launch) {
  return runtime_call([&](Gpu& gpu) {
    require(launch != nullptr);
    LaunchRequest request{&gpu.kernel_of(handle)};
    take_attributes(request, {launch->attrs, launch->numAttrs}, gpu);
    const int64_t size = ptx::volume(request.cluster_size()),
                  threads = ptx::volume(as_dim3(launch->blockDim));
    require(size > 0 && size <= request.kernel->max_cluster, cudaErrorInvalidClusterSize);
    require(threads > 0);
    const int blocks = gpu.launcher.resident_blocks(*request.kernel, threads,
                                                    static_cast<int64_t>(launch->dynamicSmemBytes));
    result(clusters) = blocks * gpu.arch.multiprocessors / static_cast<int>(size);
  });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* handle,
                                                 const cudaLaunchConfig_t* /*launch*/) {
  return runtime_call([&](Gpu& gpu) {
    require(gpu.arch.number >= 90, cudaErrorNotSupported);
    Kernel& kernel = gpu.kernel_of(handle);
    const std::optional<ptx::Dim3>& required = kernel.code().decoded.required_cluster;
    result(size) = static_cast<int>(required ? ptx::volume(*required) : kernel.max_cluster);
  });
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function,
                                      const CUlaunchConfig* launch) {
  if (!launch) return CUDA_ERROR_INVALID_VALUE;
  const cudaLaunchConfig_t same = for_runtime(*launch);
  return as_driver(cudaOccupancyMaxActiveClusters, clusters, function, &same);
}

CUresult cuOccupancyMaxPotentialClusterSize(int* size, CUfunction function,
                                            const CUlaunchConfig* /*launch*/) {
  return as_driver(cudaOccupancyMaxPotentialClusterSize, size, function, nullptr);
}

}  // extern "C"
}  // namespace kerncheck::runtime
