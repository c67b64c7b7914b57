// Quantizes each block of 32 neighbours to fp8, with a scale of its own. A warp takes one block.

#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include <cfloat>

__global__ void block_quantizer(__nv_fp8_e4m3* codes, float* scales, const __nv_bfloat16* x,
                                int blocks) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i / 32 >= blocks) return;
  const float value = x[i];
  float top = fabsf(value);
  for (int step = 16; step > 0; step /= 2) top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, step));
  const float scale = fmaxf(top / 448, FLT_MIN);
  codes[i] = __nv_fp8_e4m3(value / scale);
  if (i % 32 == 0) scales[i / 32] = scale;
}
