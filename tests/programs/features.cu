// Correct uses of CUDA's runtime. Each checks its own results.
#include <cooperative_groups.h>

#include <cstring>
#include <thread>

#include "scenarios.cuh"

using Ints = std::vector<int>;

__global__ void add(int* x, int amount) { x[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void set(int* x, int value) { x[threadIdx.x] = value; }

SCENARIO(kinds_of_memory) {
  int *pinned, *managed, *pooled;
  OK(cudaMallocHost(&pinned, 8));
  OK(cudaMallocManaged(&managed, 8));
  OK(cudaMallocAsync(&pooled, 8, nullptr));
  pinned[0] = pinned[1] = managed[0] = managed[1] = 1;
  Ints registered{5, 5};
  OK(cudaHostRegister(registered.data(), 8, 0));
  OK(cudaMemsetAsync(pooled, 0, 8));
  for (int* x : {pinned, managed, pooled, registered.data()}) add<<<1, 2>>>(x, 2);
  OK(cudaDeviceSynchronize());
  EXPECT(pinned[1] == 3 && managed[1] == 3 && on_host(pooled, 2)[1] == 2 && registered[1] == 7);
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, managed + 1));
  EXPECT(attributes.type == cudaMemoryTypeManaged);
  OK(cudaHostUnregister(registered.data()) | cudaFreeHost(pinned) | cudaFree(managed) |
     cudaFreeAsync(pooled, nullptr));
}

__constant__ int factors[2];
__device__ int total = 10;
__managed__ int calls = 1;
__global__ void use_variables() {
  total += factors[0] * factors[1];
  ++calls;
}

SCENARIO(variables) {
  const int given[2] = {3, 4};
  OK(cudaMemcpyToSymbol(factors, given, sizeof given));
  calls = 5;
  for (int i = 0; i < 2; ++i) use_variables<<<1, 1>>>();
  int got = 0;
  OK(cudaMemcpyFromSymbol(&got, total, sizeof got));
  EXPECT(got == 34 && calls == 7);
}

SCENARIO(pitched_copies) {
  int* rows;
  size_t pitch;
  OK(cudaMallocPitch(&rows, &pitch, 8, 3));
  Ints in{1, 2, 3, 4, 5, 6}, out(3);
  OK(cudaMemcpy2D(rows, pitch, in.data(), 8, 8, 3, cudaMemcpyHostToDevice));
  add<<<1, 2>>>(rows + pitch / 4, 10);
  OK(cudaMemcpy2D(out.data(), 4, rows + 1, pitch, 4, 3, cudaMemcpyDeviceToHost));
  EXPECT(out == (Ints{2, 14, 6}));
}

SCENARIO(ordered_streams) {
  cudaStream_t first, second;
  cudaEvent_t start, done;
  OK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking) | cudaStreamCreate(&second));
  OK(cudaEventCreate(&start) | cudaEventCreate(&done));
  OK(cudaEventRecord(start, first));
  int* x = on_device({0, 0, 0, 0});
  add<<<1, 2, 0, first>>>(x, 1);
  add<<<1, 2, 0, second>>>(x + 2, 2);  // Other bytes need no order.
  OK(cudaEventRecord(done, first) | cudaStreamWaitEvent(second, done));
  add<<<1, 4, 0, second>>>(x, 10);
  EXPECT(on_host(x, 4) == (Ints{11, 11, 12, 12}));  // The default stream waits for a blocking one.
  float milliseconds = 0;
  OK(cudaEventElapsedTime(&milliseconds, start, done));
  EXPECT(milliseconds > 0);
}

SCENARIO(captured_graph) {
  cudaStream_t stream, side;
  cudaEvent_t forked, joined;
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  OK(cudaStreamCreate(&stream) | cudaStreamCreate(&side) | cudaEventCreate(&forked) |
     cudaEventCreate(&joined));
  int* x = on_device({0, 0});
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaEventRecord(forked, stream));
  OK(cudaStreamWaitEvent(side, forked));
  add<<<1, 1, 0, stream>>>(x, 1);
  add<<<1, 1, 0, side>>>(x + 1, 2);
  OK(cudaEventRecord(joined, side));
  OK(cudaStreamWaitEvent(stream, joined));
  add<<<1, 2, 0, stream>>>(x, 10);
  OK(cudaStreamEndCapture(stream, &graph));
  EXPECT(on_host(x, 2) == (Ints{0, 0}));
  OK(cudaGraphInstantiate(&instance, graph));
  for (int i = 0; i < 3; ++i) OK(cudaGraphLaunch(instance, stream));
  EXPECT(on_host(x, 2) == (Ints{33, 36}));
}

SCENARIO(built_graph) {
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  cudaGraphNode_t fill, launch;
  int *x = unwritten(2), amount = 1;
  void* arguments[] = {&x, &amount};
  const cudaMemsetParams sevens{x, 0, 7, 4, 2, 1};
  const cudaKernelNodeParams adding{reinterpret_cast<void*>(add), 1, 2, 0, arguments};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &sevens));
  OK(cudaGraphAddKernelNode(&launch, graph, &fill, 1, &adding));
  OK(cudaGraphInstantiate(&instance, graph));
  amount = 5;
  OK(cudaGraphExecKernelNodeSetParams(instance, launch, &adding));
  OK(cudaGraphLaunch(instance, nullptr));
  EXPECT(on_host(x, 2) == (Ints{12, 12}));
}

__global__ void rotate(int* x, int* y) {
  if (threadIdx.x == 0) x[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) y[blockIdx.x] = x[(blockIdx.x + 1) % gridDim.x];
}

SCENARIO(cooperative_launch) {
  int *x = unwritten(3), *y = unwritten(3);
  void* arguments[] = {&x, &y};
  OK(cudaLaunchCooperativeKernel(rotate, 3, 64, arguments));
  EXPECT(on_host(y, 3) == (Ints{1, 2, 0}));
  EXPECT(cudaLaunchCooperativeKernel(rotate, 100000, 64, arguments) ==
         cudaErrorCooperativeLaunchTooLarge);
  cudaGetLastError();
}

struct Shape {
  __device__ virtual int sides() const { return 0; }
};
struct Square : Shape {
  __device__ int sides() const override { return 4; }
};
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int negated(int x) { return -x; }
__device__ int (*functions[2])(int) = {twice, negated};

__global__ void call_around(int* out) {
  Shape* shape = threadIdx.x == 0 ? new Square : new Shape;
  out[threadIdx.x] = functions[threadIdx.x](shape->sides() + 1);
  free(shape);
  if (threadIdx.x == 1) printf("thread %d of %s has %.2f\n", threadIdx.x, "two", 1.5);
}

SCENARIO(calls_and_heap) {
  int* out = unwritten(2);
  call_around<<<1, 2>>>(out);
  EXPECT(on_host(out, 2) == (Ints{10, -1}));
}

SCENARIO(errors) {
  int* x = unwritten(1);
  set<<<1, 2000>>>(x, 1);
  EXPECT(cudaPeekAtLastError() == cudaErrorInvalidConfiguration);
  OK(cudaDeviceSynchronize());
  EXPECT(std::strcmp(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidConfiguration") == 0);
  OK(cudaGetLastError());
  set<<<1, 1, 50000>>>(x, 1);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);
  OK(cudaFuncSetAttribute(set, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000));
  set<<<1, 1, 50000>>>(x, 1);
  OK(cudaGetLastError());
  EXPECT(cudaSetDevice(1) == cudaErrorInvalidDevice && cudaFree(x + 1) == cudaErrorInvalidValue);
  EXPECT(cudaMalloc(&x, size_t{1} << 50) == cudaErrorMemoryAllocation);
  cudaGetLastError();
}

SCENARIO(properties) {
  cudaDeviceProp device;
  int blocks = 0;
  OK(cudaGetDeviceProperties(&device, 0) |
     cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 0));
  std::printf("sm_%d%d has %d multiprocessors, %zu shared bytes and %d blocks on each\n",
              device.major, device.minor, device.multiProcessorCount, device.sharedMemPerBlockOptin,
              blocks);
}

SCENARIO(host_threads) {
  int* x = on_device({0, 0});
  const auto work = [x](int i) {
    for (int n = 0; n < 20; ++n) add<<<1, 1, 0, cudaStreamPerThread>>>(x + i, 1);
  };
  std::thread other(work, 1);
  work(0);
  other.join();
  EXPECT(on_host(x, 2) == (Ints{20, 20}));
}

struct Padded {
  char letter;
  int number;
};
__global__ void make_padded(Padded* out) { out->letter = 'a', out->number = 2; }
__global__ void move_padded(Padded* to, const Padded* from) { *to = *from; }

SCENARIO(padding) {
  Padded* two = unwritten<Padded>(2);
  make_padded<<<1, 1>>>(two);
  move_padded<<<1, 1>>>(two + 1, two);
  EXPECT(on_host(two, 2)[1].number == 2);
}
