#pragma once
// What the runtime's functions and the driver's have in common.

#include <cuda.h>

#include "runtime/gpu/gpu.hpp"

namespace kerncheck::runtime {

/// The version of CUDA that the driver claims.
inline constexpr int kDriverVersion = 13'020;

/// As `status_of`, for the driver, which numbers most errors as the runtime does.
template <class Body>
CUresult driver_call(Body&& body, AfterFault after_fault = AfterFault::fails) {
  const cudaError_t status = status_of(body, after_fault);
  if (status == cudaErrorInvalidConfiguration) return CUDA_ERROR_INVALID_VALUE;
  if (status == cudaErrorInvalidDeviceFunction) return CUDA_ERROR_INVALID_HANDLE;
  return static_cast<CUresult>(status);
}

/// For a function of the driver's that has a twin in the runtime. It leaves the runtime's last
/// error alone.
template <class Function, class... Arguments>
CUresult as_driver(Function twin, Arguments... arguments) {
  const cudaError_t before = last_error();
  const cudaError_t status = twin(arguments...);
  last_error() = before;
  return static_cast<CUresult>(status);
}

/// For a call that has nothing to do here.
inline cudaError_t succeed() {
  return runtime_call([](Gpu&) {});
}

/// For a call that only gives a value.
template <class T, class Value>
cudaError_t give(T* to, Value value) {
  return runtime_call([&](Gpu&) { result(to) = value; }, AfterFault::works);
}

inline ptx::Dim3 as_dim3(dim3 size) { return {size.x, size.y, size.z}; }

/// Whether this thread is between the two calls that <<<>>> makes.
inline bool& has_popped_configuration() {
  thread_local bool has_popped = false;
  return has_popped;
}

/// A function of the driver's, by a name with no version. Null if there is none.
void* driver_function(const char* name);

/// Takes what a launch's attributes say. The driver's have the same layout and numbers.
void take_attributes(LaunchRequest& request, std::span<const cudaLaunchAttribute> attributes,
                     Gpu& gpu);

}  // namespace kerncheck::runtime
