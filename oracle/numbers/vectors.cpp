#include "oracle/numbers/vectors.hpp"

#include <algorithm>
#include <bit>

namespace kerncheck::oracle {

KERNCHECK_VECTORISED void read_values(const Tensor& tensor, int64_t first, int64_t count,
                                      double* into) {
  using Single [[gnu::may_alias]] = float;
  using Half [[gnu::may_alias]] = uint16_t;
  // The next batch comes from memory while this one is worked on.
  const int64_t width = info(tensor.dtype).bytes(), next = (first + count) * width;
  const int64_t end =
      std::min(next + std::min(count, 2 * kBatchLength) * width, std::ssize(tensor.bytes));
  for (int64_t byte = next; byte < end; byte += 64) __builtin_prefetch(&tensor.bytes[byte], 0, 2);
  if (tensor.dtype == DType::f32) {
    const Single* from = reinterpret_cast<const Single*>(tensor.bytes.data()) + first;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) into[i] = from[i];
  } else if (tensor.dtype == DType::bf16) {
    const Half* from = reinterpret_cast<const Half*>(tensor.bytes.data()) + first;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) into[i] = std::bit_cast<float>(uint32_t{from[i]} << 16);
  } else if (tensor.dtype == DType::f16) {
    const Half* from = reinterpret_cast<const Half*>(tensor.bytes.data()) + first;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      // With its fields in a float's places, it is 2^112 times too small.
      const uint32_t bits = from[i], special = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
      into[i] =
          std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | special) * 0x1p112;
    }
  } else {
    for (int64_t i = 0; i < count; ++i) into[i] = tensor.value(first + i);
  }
}

KERNCHECK_VECTORISED void subtract(double* from, const double* amounts, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) from[i] -= amounts[i];
}

}  // namespace kerncheck::oracle
