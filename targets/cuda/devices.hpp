#pragma once

// The two devices on which a compiled kernel can run: the PTX executor on the CPU, and a real GPU.

#include <cstdint>
#include <memory>
#include <string>

#include "targets/cuda/kernel.hpp"
#include "targets/target.hpp"

namespace kerncheck::cuda {

/// A target that runs `kernels` on the chosen device. If the choice is automatic and there is no
/// GPU, it takes the executor. Throws Unsupported if a GPU was asked for and there is none.
std::unique_ptr<Target> open_on_device(TargetFile file,
                                       const std::shared_ptr<KernelSource>& kernels,
                                       DeviceChoice device);

/// What the executor checks, and what it does not.
DeviceInfo cpu_device();
/// `why_no_gpu` is shown with the device; it is empty if the CPU was asked for.
std::unique_ptr<Target> make_cpu_target(TargetFile file, std::shared_ptr<KernelSource> kernels,
                                        std::string why_no_gpu);

/// A GPU that the CUDA driver has found on this machine.
struct Gpu {
  std::string name;
  int64_t memory_bytes = 0;
};

/// Throws Unsupported, with the reason, if there is none.
Gpu find_gpu();
/// What can be checked on a GPU, and what cannot.
DeviceInfo gpu_device(const Gpu& gpu);
/// Throws Unsupported if the driver cannot load the kernel.
std::unique_ptr<Target> make_gpu_target(TargetFile file, std::shared_ptr<KernelSource> kernels,
                                        Gpu gpu);

}  // namespace kerncheck::cuda
