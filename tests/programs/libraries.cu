// cuBLAS, cuBLASLt, NVRTC and the driver's own interface.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include "scenarios.cuh"

using Floats = std::vector<float>;

const float kOne = 1, kTwo = 2, kZero = 0;

SCENARIO(blas) {
  cublasHandle_t blas;
  OK(cublasCreate(&blas));
  // Stored by columns, a is [[1, 3, 5], [2, 4, 6]].
  float *a = on_device<float>({1, 2, 3, 4, 5, 6}), *c = unwritten<float>(4);
  OK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 3, &kTwo, a, 2, a, 2, &kZero, c, 2));
  EXPECT(on_host(c, 4) == (Floats{70, 88, 88, 112}));
  OK(cublasSgemmStridedBatched(blas, CUBLAS_OP_T, CUBLAS_OP_N, 1, 1, 2, &kOne, a, 2, 2, a, 2, 0,
                               &kOne, c, 1, 1, 3));
  EXPECT(on_host(c, 4) == (Floats{75, 99, 105, 112}));
  __half* halves = on_device<__half>({1.0f, 2.0f, 3.0f});
  OK(cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 1, &kOne, halves, CUDA_R_16F, 2, halves + 2,
                  CUDA_R_16F, 1, &kZero, c, CUDA_R_32F, 2, CUBLAS_COMPUTE_32F,
                  CUBLAS_GEMM_DEFAULT));
  EXPECT(on_host(c, 2) == (Floats{3, 6}));
  EXPECT(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 1, &kOne, a, 1, a, 1, &kZero, c, 2) ==
         CUBLAS_STATUS_INVALID_VALUE);
}

SCENARIO(blas_lt) {
  cublasLtHandle_t blas;
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t square;
  OK(cublasLtCreate(&blas) | cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F) |
     cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 2, 2, 2));
  float *a = on_device<float>({1, 2, 3, 4}), *bias = on_device<float>({-10, 1}),
        *d = unwritten<float>(4);
  const auto epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                    sizeof epilogue));
  OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias,
                                    sizeof bias));
  OK(cublasLtMatmul(blas, product, &kOne, a, square, a, square, &kZero, d, square, d, square,
                    nullptr, nullptr, 0, nullptr));
  EXPECT(on_host(d, 4) == (Floats{0, 11, 5, 23}));
}

void compile_and_run(bool as_cubin) {
  nvrtcProgram program;
  const char* options[] = {"-arch=sm_80", "-lineinfo"};
  OK(nvrtcCreateProgram(&program, "extern \"C\" __global__ void square(int* x) { *x *= *x; }",
                        "square.cu", 0, nullptr, nullptr));
  OK(nvrtcCompileProgram(program, 2, options));
  std::vector<char> image(1 << 20);
  OK(as_cubin ? nvrtcGetCUBIN(program, image.data()) : nvrtcGetPTX(program, image.data()));
  CUmodule module;
  CUfunction square;
  CUdeviceptr x;
  void* arguments[] = {&x};
  int value = 7;
  OK(cuInit(0) | cuModuleLoadData(&module, image.data()) | cuMemAlloc(&x, 4));
  EXPECT(cuModuleGetFunction(&square, module, "cube") == CUDA_ERROR_NOT_FOUND);
  OK(cuModuleGetFunction(&square, module, "square") | cuMemcpyHtoD(x, &value, 4));
  OK(cuLaunchKernel(square, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  OK(cuMemcpyDtoH(&value, x, 4));
  EXPECT(value == 49);
}

SCENARIO(compiled_at_run_time) { compile_and_run(false), compile_and_run(true); }

SCENARIO(wrong_product_of_unwritten) {
  cublasHandle_t blas;
  OK(cublasCreate(&blas));
  float *a = on_device<float>({1}), *c = unwritten<float>(1);
  OK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &kOne, a, 1, a, 1, &kOne, c, 1));
  on_host(c, 1);
}
