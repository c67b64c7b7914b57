#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace kerncheck::runtime {

/// Ends a call with one of CUDA's documented errors.
struct Failure {
  cudaError_t status;
};

inline void require(bool condition, cudaError_t otherwise = cudaErrorInvalidValue) {
  if (!condition) throw Failure{otherwise};
}

/// For a result that is passed by pointer.
template <class T>
T& result(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
// NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's device addresses are pointers.
inline void* pointer_to(uint64_t address) { return reinterpret_cast<void*>(address); }

}  // namespace kerncheck::runtime
