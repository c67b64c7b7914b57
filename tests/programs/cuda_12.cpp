// Asks about the device through CUDA 12's headers.
#include <cuda_runtime_api.h>

#include <cstdio>

int main() {
  cudaDeviceProp device{};
  int version = 0, value = 42, back = 0;
  void* memory = nullptr;
  cudaRuntimeGetVersion(&version);
  cudaGetDeviceProperties(&device, 0);
  cudaMalloc(&memory, sizeof value);
  cudaMemcpy(memory, &value, sizeof value, cudaMemcpyHostToDevice);
  cudaMemcpy(&back, memory, sizeof back, cudaMemcpyDeviceToHost);
  std::printf("%d %d.%d %d %zu %d %d %d\n", version, device.major, device.minor,
              device.multiProcessorCount, device.sharedMemPerBlockOptin, device.clockRate,
              device.memoryPoolsSupported, back);
}
