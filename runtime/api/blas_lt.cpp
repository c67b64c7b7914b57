// cuBLASLt's matrix product. Each of its descriptions is kept as a table of attributes, by their
// numbers in cublasLt.h.

#include "runtime/api/blas.hpp"

namespace kerncheck::runtime {
namespace {

using LtAttributes = std::map<int, int64_t>;

enum LayoutAttribute : uint8_t {
  kType,
  kOrder,
  kRows,
  kColumns,
  kLeading,
  kBatchCount,
  kBatchStride
};
enum ProductAttribute : uint8_t {
  kComputeType,
  kScaleType,
  kPointerMode,
  kTransposesA,
  kTransposesB,
  kEpilogue = 7,
  kBias = 8,
  kMultiprocessorTarget = 15,
  kScaleOfA = 17,
  kScaleOfB = 18,
  kFastAccumulation = 25,
  kBiasType = 26
};
constexpr int64_t kReluBit = 2, kBiasBit = 4, kGeluBit = 32;

struct LtHeuristic {
  std::array<uint64_t, 8> algorithm;
  size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

Handles<LtAttributes>& lt_descriptions() {
  static auto* const descriptions = new Handles<LtAttributes>;
  return *descriptions;
}

BlasStatus lt_create(void** handle, LtAttributes attributes) {
  return blas_call(
      [&](Gpu&) { result(handle) = lt_descriptions().add<void*>(std::move(attributes)); });
}

BlasStatus lt_destroy(void* handle) {
  return blas_call(
      [&](Gpu&) {
        if (handle) lt_descriptions().remove(handle);
      },
      AfterFault::works);
}

BlasStatus lt_set(void* handle, int attribute, const void* value, size_t bytes) {
  return blas_call([&](Gpu&) {
    require(bytes <= sizeof(int64_t));
    std::memcpy(&(lt_descriptions().at(handle)[attribute] = 0), value, bytes);
  });
}

BlasStatus lt_get(void* handle, int attribute, void* value, size_t bytes, size_t* written) {
  return blas_call([&](Gpu&) {
    require(bytes <= sizeof(int64_t));
    std::memcpy(value, &lt_descriptions().at(handle)[attribute], bytes);
    if (written) *written = bytes;
  });
}

Gemm::Matrix lt_matrix(const void* pointer, const void* handle, bool is_transposed, int64_t batch) {
  LtAttributes& layout = lt_descriptions().at(handle);
  if (layout[kOrder] > 1) throw Unsupported("the virtual GPU's cuBLASLt lacks tiled orders");
  const auto type = static_cast<cudaDataType>(layout[kType]);
  return blas_matrix(
      address_of(pointer) + batch * layout[kBatchStride] * info(dtype_of(type)).bytes(), type,
      layout[is_transposed ? kColumns : kRows], layout[is_transposed ? kRows : kColumns],
      layout[kLeading], is_transposed != (layout[kOrder] == 1));
}

void require_known_attributes(LtAttributes& product) {
  constexpr std::array kKnown{
      kComputeType,      kScaleType, kPointerMode,          kTransposesA, kTransposesB,
      kEpilogue,         kBias,      kMultiprocessorTarget, kScaleOfA,    kScaleOfB,
      kFastAccumulation, kBiasType};
  for (const auto& [attribute, value] : product) {
    const bool is_known =
        std::ranges::count(kKnown, attribute) > 0 && (attribute != kPointerMode || value <= 1) &&
        (attribute != kEpilogue || (value & ~(1 | kReluBit | kBiasBit | kGeluBit)) == 0);
    if (!is_known && value != 0)
      throw Unsupported("the virtual GPU's cublasLtMatmul lacks attribute {} with the value {}",
                        attribute, value);
  }
}

void add_epilogue(Gemm& gemm, LtAttributes& product) {
  const int64_t epilogue = product[kEpilogue];
  if ((epilogue & kReluBit) != 0) gemm.epilogue = Gemm::Epilogue::relu;
  if ((epilogue & kGeluBit) != 0) gemm.epilogue = Gemm::Epilogue::gelu;
  if ((epilogue & kBiasBit) == 0) return;
  const DType dtype = product.contains(kBiasType)
                          ? dtype_of(static_cast<cudaDataType>(product[kBiasType]))
                          : gemm.d.dtype;
  gemm.bias = {
      {static_cast<uint64_t>(product[kBias]), info(dtype).bytes(), gemm.d.elements.sizes, {1, 0}},
      dtype};
}

}  // namespace

extern "C" {

BlasStatus cublasLtCreate(void** handle) { return lt_create(handle, {}); }
BlasStatus cublasLtMatmulPreferenceCreate(void** handle) { return lt_create(handle, {}); }
BlasStatus cublasLtMatmulDescCreate(void** handle, int compute, int scale) {
  return lt_create(handle, {{kComputeType, compute}, {kScaleType, scale}});
}

BlasStatus cublasLtMatrixLayoutCreate(void** handle, int type, int64_t rows, int64_t columns,
                                      int64_t leading) {
  return lt_create(
      handle,
      {{kType, type}, {kRows, rows}, {kColumns, columns}, {kLeading, leading}, {kBatchCount, 1}});
}

BlasStatus cublasLtDestroy(void* handle) { return lt_destroy(handle); }
BlasStatus cublasLtMatmulPreferenceDestroy(void* handle) { return lt_destroy(handle); }
BlasStatus cublasLtMatmulDescDestroy(void* handle) { return lt_destroy(handle); }
BlasStatus cublasLtMatrixLayoutDestroy(void* handle) { return lt_destroy(handle); }
BlasStatus cublasLtMatmulPreferenceSetAttribute(void* handle, int attribute, const void* value,
                                                size_t bytes) {
  return lt_set(handle, attribute, value, bytes);
}
BlasStatus cublasLtMatmulDescSetAttribute(void* handle, int attribute, const void* value,
                                          size_t bytes) {
  return lt_set(handle, attribute, value, bytes);
}
BlasStatus cublasLtMatrixLayoutSetAttribute(void* handle, int attribute, const void* value,
                                            size_t bytes) {
  return lt_set(handle, attribute, value, bytes);
}
BlasStatus cublasLtMatmulDescGetAttribute(void* handle, int attribute, void* value, size_t bytes,
                                          size_t* written) {
  return lt_get(handle, attribute, value, bytes, written);
}
BlasStatus cublasLtMatrixLayoutGetAttribute(void* handle, int attribute, void* value, size_t bytes,
                                            size_t* written) {
  return lt_get(handle, attribute, value, bytes, written);
}
size_t cublasLtGetVersion() { return 130'000; }

BlasStatus cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*product*/, void* /*a*/,
                                          void* /*b*/, void* /*c*/, void* /*d*/,
                                          void* /*preference*/, int wanted, LtHeuristic* results,
                                          int* count) {
  return blas_call([&](Gpu&) {
    require(wanted > 0);
    result(results) = {.waves = 1};
    result(count) = 1;
  });
}

BlasStatus cublasLtMatmul(void* /*handle*/, void* description, const void* alpha, const void* a,
                          void* a_layout, const void* b, void* b_layout, const void* beta,
                          const void* c, void* c_layout, void* d, void* d_layout,
                          const void* /*algorithm*/, void* /*workspace*/,
                          size_t /*workspace_bytes*/, cudaStream_t stream) {
  const DoerPtr doer = host_call("cublasLtMatmul");
  return blas_call([&](Gpu& gpu) {
    LtAttributes& product = lt_descriptions().at(description);
    require_known_attributes(product);
    const DType scale = dtype_of(static_cast<cudaDataType>(product[kScaleType]));
    double factor = scalar_at(gpu, alpha, scale, *doer);
    for (const int attribute : {kScaleOfA, kScaleOfB}) {
      if (product[attribute] != 0)
        factor *= scalar_at(gpu, pointer_to(product[attribute]), DType::f32, *doer);
    }
    std::vector<Gemm> products;
    for (int64_t i = 0; i < lt_descriptions().at(d_layout)[kBatchCount]; ++i) {
      Gemm gemm{lt_matrix(a, a_layout, product[kTransposesA] != 0, i),
                lt_matrix(b, b_layout, product[kTransposesB] != 0, i),
                lt_matrix(c, c_layout, false, i),
                lt_matrix(d, d_layout, false, i),
                factor,
                scalar_at(gpu, beta, scale, *doer)};
      const auto &left = gemm.a.elements.sizes, &right = gemm.b.elements.sizes;
      require(left[1] == right[0] && gemm.d.elements.sizes == std::vector{left[0], right[1]} &&
              gemm.c.elements.sizes == gemm.d.elements.sizes);
      add_epilogue(gemm, product);
      products.push_back(std::move(gemm));
    }
    enqueue_products(gpu, stream, std::move(products), doer);
  });
}

}  // extern "C"
}  // namespace kerncheck::runtime
