// The calls that nvcc writes into a program: they register its kernels and variables, and carry out
// <<<>>>.

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

struct CallConfiguration {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
};

// The arguments of one launch may hold another launch.
thread_local std::vector<CallConfiguration> configurations;

Module& registered(void** handle) { return *reinterpret_cast<Module*>(handle); }

template <class Body>
void register_with(Body&& body) {
  status_of(body, AfterFault::works);
}

}  // namespace

extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose these names.

void** __cudaRegisterFatBinary(void* fatbin) {
  Module* module = nullptr;
  register_with([&](Gpu& gpu) {
    module = gpu.modules.emplace_back(std::make_unique<Module>(gpu.settings, fatbin)).get();
  });
  return reinterpret_cast<void**>(module);
}

void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterUnifiedTable() {}
void __cudaRegisterHostVar() {}

void __cudaRegisterFunction(void** module, const void* stub, const char* entry) {
  register_with([&](Gpu& gpu) { gpu.kernels[stub] = &registered(module).kernel(entry); });
}

void __cudaRegisterVar(void** module, const void* stand_in, const char* /*address*/,
                       const char* name) {
  register_with([&](Gpu& gpu) { gpu.variables[stand_in] = {&registered(module), name}; });
}

void __cudaRegisterManagedVar(void** module, void** pointer, const char* /*address*/,
                              const char* name) {
  register_with([&](Gpu& gpu) {
    gpu.variables[static_cast<void*>(pointer)] = {&registered(module), name, pointer};
  });
}

// Called before the host first uses a `__managed__` variable.
char __cudaInitModule(void** module) {
  register_with([&](Gpu& gpu) {
    for (const auto& [key, variable] : gpu.variables) {
      if (variable.module != &registered(module) || key != static_cast<void*>(variable.managed) ||
          gpu.variables.contains(*variable.managed))
        continue;
      const auto [address, bytes] = gpu.place_of(*variable.module, variable.name);
      *variable.managed = gpu.memory.device.find(address)->bytes.data();
      gpu.memory.register_host(*variable.managed, bytes, {});
      gpu.variables[*variable.managed] = variable;
    }
  });
  return 1;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  configurations.push_back({grid, block, shared, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared,
                                       cudaStream_t* stream) {
  if (configurations.empty()) return cudaErrorMissingConfiguration;
  const CallConfiguration& last = configurations.back();
  std::tie(*grid, *block, *shared, *stream) =
      std::tie(last.grid, last.block, last.shared, last.stream);
  configurations.pop_back();
  has_popped_configuration() = true;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  return cudaGetKernel(kernel, stub);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

// NOLINTEND(bugprone-reserved-identifier)

}  // extern "C"
}  // namespace kerncheck::runtime
