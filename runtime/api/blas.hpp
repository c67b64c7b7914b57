#pragma once
// What cuBLAS and cuBLASLt have in common. Their headers are no part of every toolkit, so the few
// numbers needed are here.

#include <library_types.h>

#include "runtime/api/shared.hpp"
#include "runtime/gpu/gemm.hpp"

namespace kerncheck::runtime {

// NOLINTNEXTLINE(performance-enum-size): cuBLAS returns it as an int.
enum BlasStatus : int32_t {
  kBlasSuccess = 0,
  kBlasNotInitialized = 1,
  kBlasInvalidValue = 7,
  kBlasExecutionFailed = 13,
  kBlasNotSupported = 15
};

template <class Body>
BlasStatus blas_call(Body&& body, AfterFault after_fault = AfterFault::fails) {
  switch (status_of(body, after_fault)) {
    case cudaSuccess:
      return kBlasSuccess;
    case cudaErrorInvalidResourceHandle:
      return kBlasNotInitialized;
    case cudaErrorInvalidValue:
      return kBlasInvalidValue;
    case cudaErrorNotSupported:
      return kBlasNotSupported;
    default:
      return kBlasExecutionFailed;
  }
}

inline DType dtype_of(cudaDataType type) {
  const std::map<cudaDataType, DType> known{{CUDA_R_64F, DType::f64},
                                            {CUDA_R_32F, DType::f32},
                                            {CUDA_R_16F, DType::f16},
                                            {CUDA_R_16BF, DType::bf16},
                                            {CUDA_R_8F_E4M3, DType::f8e4m3fn},
                                            {CUDA_R_8F_E5M2, DType::f8e5m2},
                                            {CUDA_R_8I, DType::i8},
                                            {CUDA_R_32I, DType::i32}};
  if (!known.contains(type))
    throw Unsupported("the virtual GPU's cuBLAS lacks data type {}", static_cast<int>(type));
  return known.at(type);
}

/// A matrix as the product sees it, whose stored columns lie `leading` elements apart.
inline Gemm::Matrix blas_matrix(uint64_t address, cudaDataType type, int64_t rows, int64_t columns,
                                int64_t leading, bool is_transposed) {
  require(rows >= 0 && columns >= 0 &&
          leading >= std::max<int64_t>(1, is_transposed ? columns : rows));
  const DType dtype = dtype_of(type);
  return {{address,
           info(dtype).bytes(),
           {rows, columns},
           is_transposed ? std::vector<int64_t>{leading, 1} : std::vector<int64_t>{1, leading}},
          dtype};
}

/// Reads one value, from the host's memory or the device's.
inline uint64_t bits_at(Gpu& gpu, const void* pointer, size_t bytes, const Doer& doer) {
  const ptx::Allocation* allocation = gpu.memory.locate(address_of(pointer), bytes, doer);
  uint64_t bits = 0;
  std::memcpy(
      &bits,
      allocation ? allocation->bytes.data() + (address_of(pointer) - allocation->address) : pointer,
      bytes);
  return bits;
}

inline double scalar_at(Gpu& gpu, const void* pointer, DType dtype, const Doer& doer) {
  return info(dtype).decode(bits_at(gpu, pointer, info(dtype).bytes(), doer));
}

inline void enqueue_products(Gpu& gpu, cudaStream_t stream, std::vector<Gemm> products,
                             const DoerPtr& doer) {
  gpu.streams.enqueue(stream, [&gpu, products = std::move(products), doer](Stream& own) {
    for (const Gemm& product : products) product.run(gpu.memory, own, doer);
  });
}

}  // namespace kerncheck::runtime
