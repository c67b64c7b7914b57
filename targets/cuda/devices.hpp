#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "targets/cuda/kernel.hpp"
#include "targets/target.hpp"

namespace kerncheck::cuda {

DeviceInfo cpu_device();
/// `why_no_gpu` is shown with the device; it is empty if the CPU was asked for.
std::unique_ptr<Target> make_cpu_target(TargetFile file, std::shared_ptr<KernelSource> kernels,
                                        std::string why_no_gpu);

struct Gpu {
  std::string name;
  int64_t memory_bytes = 0;
};

/// Throws Unsupported, with the reason, if there is none.
Gpu find_gpu();
DeviceInfo gpu_device(const Gpu& gpu);
/// Throws Unsupported if the driver cannot load the kernel.
std::unique_ptr<Target> make_gpu_target(TargetFile file, std::shared_ptr<KernelSource> kernels,
                                        Gpu gpu);

}  // namespace kerncheck::cuda
