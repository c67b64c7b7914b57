#include "targets/cuda/driver.hpp"

#include <dlfcn.h>

#include <array>

#include "core/util/error.hpp"

namespace kerncheck::cuda {
namespace {

constexpr int kMaxDynamicSharedAttribute = 8;

// The release that brought a version of the PTX ISA: 7.x came with CUDA 11.x, and so on. CUDA 12.6
// brought none.
std::string cuda_version_for(const std::string& ptx_version) {
  const int major = std::stoi(ptx_version), minor = ptx_version.back() - '0';
  return fmt::format("{}.{}", major + 4, major == 8 && minor >= 6 ? minor + 1 : minor);
}

}  // namespace

// Each argument's type here must be the one that cuda.h declares.
template <class... Args>
int Driver::call(const char* name, Args... args) const {
  void* symbol = dlsym(library_, name);
  if (!symbol) throw Unsupported("the CUDA driver has no {}", name);
  return reinterpret_cast<int (*)(Args...)>(symbol)(args...);
}

template <class... Args>
void Driver::require(const char* name, Args... args) const {
  if (const int status = call(name, args...); status != kSuccess) {
    throw Unsupported("{} gave {}", name, error_name(status));
  }
}

Driver::Driver() : library_(dlopen("libcuda.so.1", RTLD_NOW)) {
  if (!library_) throw Unsupported("no CUDA driver is installed");
  void* context = nullptr;
  require("cuInit", 0U);
  require("cuDeviceGet", &device_, 0);
  require("cuDevicePrimaryCtxRetain", &context, device_);
  require("cuCtxSetCurrent", context);
}

std::string Driver::device_name() const {
  std::array<char, 256> name{};
  require("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device_);
  return name.data();
}

int64_t Driver::memory_bytes() const {
  size_t available = 0;
  size_t total = 0;
  require("cuMemGetInfo_v2", &available, &total);
  return static_cast<int64_t>(available);
}

std::string Driver::error_name(int status) const {
  const char* name = nullptr;
  call("cuGetErrorName", status, &name);
  return name ? name : fmt::format("error {}", status);
}

void Driver::load(const std::string& ptx, const std::string& entry,
                  const std::string& ptx_version) {
  picked_ = loaded_[&ptx];
  if (picked_.function) return;
  const int status =
      call("cuModuleLoadData", &picked_.module, static_cast<const void*>(ptx.c_str()));
  if (status == kUnsupportedPtxVersion) {
    int installed = 0;
    require("cuDriverGetVersion", &installed);
    throw Unsupported(
        "the driver is for CUDA {}.{}, and PTX {} needs one for CUDA {} or later; update it, or "
        "put an older nvcc on PATH",
        installed / 1000, installed % 1000 / 10, ptx_version, cuda_version_for(ptx_version));
  }
  if (status != kSuccess) throw Unsupported("cuModuleLoadData gave {}", error_name(status));
  require("cuModuleGetFunction", &picked_.function, picked_.module, entry.c_str());
  loaded_[&ptx] = picked_;
}

std::optional<uint64_t> Driver::find_variable(const std::string& name) const {
  uint64_t address = 0;
  size_t bytes = 0;
  const int status = call("cuModuleGetGlobal_v2", &address, &bytes, picked_.module, name.c_str());
  return status == kSuccess ? std::optional(address) : std::nullopt;
}

uint64_t Driver::allocate(size_t bytes) const {
  uint64_t address = 0;
  require("cuMemAlloc_v2", &address, bytes);
  return address;
}

void Driver::release(uint64_t address) const { require("cuMemFree_v2", address); }

void Driver::upload(uint64_t to, const std::vector<uint8_t>& bytes) const {
  require("cuMemcpyHtoD_v2", to, static_cast<const void*>(bytes.data()), bytes.size());
}

void Driver::download(std::vector<uint8_t>& bytes, uint64_t from) const {
  require("cuMemcpyDtoH_v2", static_cast<void*>(bytes.data()), from, bytes.size());
}

int Driver::run(const ptx::Launch& launch, std::vector<void*> parameters) const {
  if (ptx::volume(launch.grid) == 0) return kSuccess;
  const auto size = [](int64_t value) { return static_cast<unsigned>(value); };
  int status = call("cuFuncSetAttribute", picked_.function, kMaxDynamicSharedAttribute,
                    static_cast<int>(launch.dynamic_shared));
  if (status == kSuccess) {
    status = call("cuLaunchKernel", picked_.function, size(launch.grid[0]), size(launch.grid[1]),
                  size(launch.grid[2]), size(launch.block[0]), size(launch.block[1]),
                  size(launch.block[2]), size(launch.dynamic_shared), static_cast<void*>(nullptr),
                  parameters.data(), static_cast<void**>(nullptr));
  }
  if (status == kSuccess) return call("cuCtxSynchronize");
  // With CUDA_LAUNCH_BLOCKING set, the launch call itself returns the kernel's fault.
  if (status == kInvalidValue || (status >= kIllegalAddress && status <= kLastFault)) return status;
  throw Unsupported("the launch gave {}", error_name(status));
}

}  // namespace kerncheck::cuda
