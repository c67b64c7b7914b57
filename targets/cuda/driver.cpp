#include "targets/cuda/driver.hpp"

#include <dlfcn.h>

#include <array>

#include "core/error.hpp"

namespace kerncheck::cuda {
namespace {

constexpr int kMaxDynamicSharedAttribute = 8;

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

void Driver::load(const std::string& ptx, const std::string& entry) {
  function_ = functions_[&ptx];
  if (function_) return;
  void* module = nullptr;

  require("cuModuleLoadData", &module, static_cast<const void*>(ptx.c_str()));
  require("cuModuleGetFunction", &function_, module, entry.c_str());
  functions_[&ptx] = function_;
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
  require("cuFuncSetAttribute", function_, kMaxDynamicSharedAttribute,
          static_cast<int>(launch.dynamic_shared));
  require("cuLaunchKernel", function_, size(launch.grid[0]), size(launch.grid[1]),
          size(launch.grid[2]), size(launch.block[0]), size(launch.block[1]), size(launch.block[2]),
          size(launch.dynamic_shared), static_cast<void*>(nullptr), parameters.data(),
          static_cast<void**>(nullptr));
  return call("cuCtxSynchronize");
}

}  // namespace kerncheck::cuda
