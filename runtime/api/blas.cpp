// cuBLAS's handles and matrix products.

#include "runtime/api/blas.hpp"

namespace kerncheck::runtime {
namespace {

struct BlasHandle {
  cudaStream_t stream = nullptr;
  int pointer_mode = 0, math_mode = 0;
};

Handles<BlasHandle>& blas_handles() {
  static auto* const handles = new Handles<BlasHandle>;
  return *handles;
}

// One operand of a batch. `stride` is absent if `pointer` leads to an array of pointers.
struct BlasOperand {
  const void* pointer;
  cudaDataType type;
  int leading;
  std::optional<int64_t> stride = 0;
  int is_transposed = 0;
};

// The type of alpha and beta, for a cublasComputeType_t or, in old code, a cudaDataType.
DType scale_type_of(int compute) {
  if (compute < 64) return dtype_of(static_cast<cudaDataType>(compute));
  if (compute <= 65) return DType::f16;
  if (compute == 70 || compute == 71) return DType::f64;
  return compute == 72 || compute == 73 ? DType::i32 : DType::f32;
}

BlasStatus multiply(void* handle, std::array<int, 3> sizes, const void* alpha, const BlasOperand& a,
                    const BlasOperand& b, const void* beta, const BlasOperand& c, int count,
                    int compute) {
  const DoerPtr doer = host_call("cuBLAS's product");
  return blas_call([&](Gpu& gpu) {
    const auto [m, n, k] = sizes;
    std::vector<Gemm> products;
    for (int i = 0; i < count; ++i) {
      const auto matrix = [&](const BlasOperand& one, int rows, int columns) {
        const uint64_t address =
            one.stride
                ? address_of(one.pointer) + i * *one.stride * info(dtype_of(one.type)).bytes()
                : bits_at(gpu, static_cast<const uint64_t*>(one.pointer) + i, sizeof(void*), *doer);
        return blas_matrix(address, one.type, rows, columns, one.leading, one.is_transposed != 0);
      };
      products.push_back({matrix(a, m, k), matrix(b, k, n), matrix(c, m, n), matrix(c, m, n),
                          scalar_at(gpu, alpha, scale_type_of(compute), *doer),
                          scalar_at(gpu, beta, scale_type_of(compute), *doer)});
    }
    enqueue_products(gpu, blas_handles().at(handle).stream, std::move(products), doer);
  });
}

template <class T>
BlasStatus set_on(void* handle, T BlasHandle::* field, T value) {
  return blas_call([&](Gpu&) { blas_handles().at(handle).*field = value; });
}

template <class T>
BlasStatus get_from(void* handle, T BlasHandle::* field, T* value) {
  return blas_call([&](Gpu&) { result(value) = blas_handles().at(handle).*field; });
}

BlasStatus copy_matrix(int rows, int columns, int bytes, const void* from, int from_leading,
                       void* to, int to_leading) {
  const auto size = static_cast<size_t>(bytes);
  return cudaMemcpy2D(to, to_leading * size, from, from_leading * size, rows * size, columns,
                      cudaMemcpyDefault) == cudaSuccess
             ? kBlasSuccess
             : kBlasInvalidValue;
}

}  // namespace

extern "C" {

BlasStatus cublasCreate_v2(void** handle) {
  return blas_call([&](Gpu&) { result(handle) = blas_handles().add<void*>({}); });
}
BlasStatus cublasDestroy_v2(void* handle) {
  return blas_call([&](Gpu&) { blas_handles().remove(handle); }, AfterFault::works);
}
BlasStatus cublasSetStream_v2(void* handle, cudaStream_t stream) {
  return set_on(handle, &BlasHandle::stream, stream);
}
BlasStatus cublasGetStream_v2(void* handle, cudaStream_t* stream) {
  return get_from(handle, &BlasHandle::stream, stream);
}
BlasStatus cublasSetPointerMode_v2(void* handle, int mode) {
  return set_on(handle, &BlasHandle::pointer_mode, mode);
}
BlasStatus cublasGetPointerMode_v2(void* handle, int* mode) {
  return get_from(handle, &BlasHandle::pointer_mode, mode);
}
BlasStatus cublasSetMathMode(void* handle, int mode) {
  return set_on(handle, &BlasHandle::math_mode, mode);
}
BlasStatus cublasGetMathMode(void* handle, int* mode) {
  return get_from(handle, &BlasHandle::math_mode, mode);
}
BlasStatus cublasSetWorkspace_v2() { return kBlasSuccess; }
BlasStatus cublasSetAtomicsMode() { return kBlasSuccess; }
BlasStatus cublasGetVersion_v2(void* /*handle*/, int* version) {
  return blas_call([&](Gpu&) { result(version) = 130'000; });
}

const char* cublasGetStatusName(int status) {
  const std::map<int, const char*> names{{kBlasSuccess, "CUBLAS_STATUS_SUCCESS"},
                                         {kBlasNotInitialized, "CUBLAS_STATUS_NOT_INITIALIZED"},
                                         {kBlasInvalidValue, "CUBLAS_STATUS_INVALID_VALUE"},
                                         {kBlasNotSupported, "CUBLAS_STATUS_NOT_SUPPORTED"}};
  return names.contains(status) ? names.at(status) : "CUBLAS_STATUS_EXECUTION_FAILED";
}

const char* cublasGetStatusString(int status) { return cublasGetStatusName(status); }

BlasStatus cublasSetMatrix(int rows, int columns, int bytes, const void* from, int from_leading,
                           void* to, int to_leading) {
  return copy_matrix(rows, columns, bytes, from, from_leading, to, to_leading);
}
BlasStatus cublasGetMatrix(int rows, int columns, int bytes, const void* from, int from_leading,
                           void* to, int to_leading) {
  return copy_matrix(rows, columns, bytes, from, from_leading, to, to_leading);
}
BlasStatus cublasSetVector(int count, int bytes, const void* from, int from_step, void* to,
                           int to_step) {
  return copy_matrix(1, count, bytes, from, from_step, to, to_step);
}
BlasStatus cublasGetVector(int count, int bytes, const void* from, int from_step, void* to,
                           int to_step) {
  return copy_matrix(1, count, bytes, from, from_step, to, to_step);
}

BlasStatus cublasGemmStridedBatchedEx(void* handle, int op_a, int op_b, int m, int n, int k,
                                      const void* alpha, const void* a, cudaDataType a_type,
                                      int lda, int64_t a_stride, const void* b, cudaDataType b_type,
                                      int ldb, int64_t b_stride, const void* beta, void* c,
                                      cudaDataType c_type, int ldc, int64_t c_stride, int count,
                                      int compute) {
  return multiply(handle, {m, n, k}, alpha, {a, a_type, lda, a_stride, op_a},
                  {b, b_type, ldb, b_stride, op_b}, beta, {c, c_type, ldc, c_stride}, count,
                  compute);
}

BlasStatus cublasGemmBatchedEx(void* handle, int op_a, int op_b, int m, int n, int k,
                               const void* alpha, const void* a, cudaDataType a_type, int lda,
                               const void* b, cudaDataType b_type, int ldb, const void* beta,
                               void* c, cudaDataType c_type, int ldc, int count, int compute) {
  return multiply(handle, {m, n, k}, alpha, {a, a_type, lda, std::nullopt, op_a},
                  {b, b_type, ldb, std::nullopt, op_b}, beta, {c, c_type, ldc, std::nullopt}, count,
                  compute);
}

BlasStatus cublasGemmEx(void* handle, int op_a, int op_b, int m, int n, int k, const void* alpha,
                        const void* a, cudaDataType a_type, int lda, const void* b,
                        cudaDataType b_type, int ldb, const void* beta, void* c,
                        cudaDataType c_type, int ldc, int compute) {
  return multiply(handle, {m, n, k}, alpha, {a, a_type, lda, 0, op_a}, {b, b_type, ldb, 0, op_b},
                  beta, {c, c_type, ldc}, 1, compute);
}

BlasStatus cublasSgemmEx(void* handle, int op_a, int op_b, int m, int n, int k, const void* alpha,
                         const void* a, cudaDataType a_type, int lda, const void* b,
                         cudaDataType b_type, int ldb, const void* beta, void* c,
                         cudaDataType c_type, int ldc) {
  return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
                      c_type, ldc, CUDA_R_32F);
}

// The plain, strided and batched products of one type.
#define PRODUCTS(plain, prefix, type)                                                              \
  BlasStatus plain(void* handle, int op_a, int op_b, int m, int n, int k, const void* alpha,       \
                   const void* a, int lda, const void* b, int ldb, const void* beta, void* c,      \
                   int ldc) {                                                                      \
    return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, b, type, ldb, beta, c,   \
                        type, ldc, type);                                                          \
  }                                                                                                \
  BlasStatus prefix##StridedBatched(void* handle, int op_a, int op_b, int m, int n, int k,         \
                                    const void* alpha, const void* a, int lda, int64_t a_stride,   \
                                    const void* b, int ldb, int64_t b_stride, const void* beta,    \
                                    void* c, int ldc, int64_t c_stride, int count) {               \
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, a_stride,  \
                                      b, type, ldb, b_stride, beta, c, type, ldc, c_stride, count, \
                                      type);                                                       \
  }                                                                                                \
  BlasStatus prefix##Batched(void* handle, int op_a, int op_b, int m, int n, int k,                \
                             const void* alpha, const void* a, int lda, const void* b, int ldb,    \
                             const void* beta, void* c, int ldc, int count) {                      \
    return cublasGemmBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, b, type, ldb,     \
                               beta, c, type, ldc, count, type);                                   \
  }
PRODUCTS(cublasHgemm, cublasHgemm, CUDA_R_16F)
PRODUCTS(cublasSgemm_v2, cublasSgemm, CUDA_R_32F)
PRODUCTS(cublasDgemm_v2, cublasDgemm, CUDA_R_64F)
#undef PRODUCTS

}  // extern "C"
}  // namespace kerncheck::runtime
