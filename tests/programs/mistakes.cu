// Mistakes that only a whole program can make. The tests find lines by the comments at their ends.
#include <cassert>

#include "scenarios.cuh"

__global__ void fill(int* x, int value) {
  x[threadIdx.x] = value;  // fill's store
}

__global__ void twice(int* y, const int* x) {
  y[threadIdx.x] = 2 * x[threadIdx.x];  // twice's load
}

SCENARIO(overrun) {
  int* x;
  cudaMalloc(&x, 31 * sizeof(int));  // overrun's allocation
  fill<<<1, 32>>>(x, 1);             // overrun's launch
  OK(cudaDeviceSynchronize());
}

SCENARIO(use_after_free) {
  int* x = unwritten(4);
  cudaFree(x);  // the free
  fill<<<1, 4>>>(x, 1);
}

SCENARIO(long_copy) {
  int values[5];
  cudaMemcpy(values, on_device({1, 2, 3, 4}), sizeof values, cudaMemcpyDeviceToHost);
}

SCENARIO(undefined_through_copies) {
  int *x = unwritten(4), *copy = unwritten(4), *y = unwritten(4), *z = unwritten(4);
  fill<<<1, 3>>>(x, 1);
  cudaMemcpy(copy, x, 16, cudaMemcpyDeviceToDevice);
  twice<<<1, 4>>>(y, copy);
  twice<<<1, 4>>>(z, y);
  on_host(z, 4);
}

SCENARIO(undefined_but_discarded) {
  int *x = unwritten(4), *y = unwritten(4);
  fill<<<1, 3>>>(x, 1);
  twice<<<1, 4>>>(y, x);
  EXPECT(on_host(y, 3)[2] == 2);
  EXPECT(on_host(x, 4)[3] == -1);
}

SCENARIO(unchecked_launch) {
  fill<<<1, 2048>>>(unwritten(2048), 1);
  OK(cudaDeviceSynchronize());
}

SCENARIO(two_streams) {
  cudaStream_t first, second;
  cudaStreamCreate(&first), cudaStreamCreate(&second);
  int *x = on_device({0, 0}), *y = unwritten(2);
  fill<<<1, 2, 0, first>>>(x, 1);
  twice<<<1, 2, 0, second>>>(y, x);
}

SCENARIO(copy_beside_a_stream) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  int* x = on_device({0, 0});
  fill<<<1, 2, 0, stream>>>(x, 1);
  on_host(x, 2);
}

__global__ void last_wins(int* x) { *x = blockIdx.x; }

SCENARIO(racy_value) {
  int *x = unwritten(1), *y = unwritten(1);
  last_wins<<<2, 1>>>(x);
  twice<<<1, 1>>>(y, x);
  on_host(y, 1);
}

__global__ void spin(volatile int* flag) {
  while (*flag == 0) {
  }
}

SCENARIO(endless) {
  spin<<<1, 1>>>(on_device({0}));
  cudaDeviceSynchronize();
}

__global__ void insist(int n) { assert(n < 3); }

SCENARIO(failed_assert) {
  insist<<<1, 1>>>(3);
  EXPECT(cudaDeviceSynchronize() == cudaErrorAssert && cudaGetLastError() == cudaErrorAssert);
  std::puts("survived");
}

SCENARIO(missing_call) {
  fill<<<1, 1>>>(unwritten(1), 1);
  cudaIpcMemHandle_t handle;
  cudaIpcGetMemHandle(&handle, unwritten(1));
}

SCENARIO(gives_up) {
  fill<<<1, 1>>>(unwritten(1), 1);
  std::exit(7);
}

SCENARIO(timing_loop) {
  int *x = on_device(std::vector<int>(1024)), *y = unwritten(1024);
  for (int i = 0; i < 1000; ++i) twice<<<1, 1024>>>(y, x);
}

int* pinned(size_t count) {
  int* pointer = nullptr;
  OK(cudaMallocHost(&pointer, count * sizeof(int)));
  return pointer;
}

SCENARIO(reads_too_early) {
  int *x = unwritten(1), *host = pinned(1);
  fill<<<1, 1>>>(x, 1);
  cudaMemcpyAsync(host, x, 4, cudaMemcpyDeviceToHost);
  std::printf("%d\n", *host);
}

SCENARIO(refills_too_early) {
  int *x = unwritten(4), *host = pinned(4);
  cudaMemcpyAsync(x, host, 16, cudaMemcpyHostToDevice);
  twice<<<1, 4>>>(unwritten(4), x);
  host[2] = 7;
}

SCENARIO(uses_the_other_half) {
  int *x = unwritten(3000), *host = pinned(3000);
  cudaMemcpyAsync(x, host, 6000, cudaMemcpyHostToDevice);
  host[1500] = host[0] + 1;
  twice<<<1, 4>>>(unwritten(4), x);
  OK(cudaStreamSynchronize(nullptr));
  host[0] = 2;
}
