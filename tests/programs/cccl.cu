// The device-wide algorithms of Thrust and CUB, at sizes that take several blocks.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/cub.cuh>
#include <numeric>
#include <random>

#include "scenarios.cuh"

using Ints = std::vector<int>;

Ints random_ints(int count, int limit) {
  std::mt19937 random(count);
  Ints values(count);
  for (int& value : values) value = random() % limit;
  return values;
}

struct IsOdd {
  __host__ __device__ bool operator()(int x) const { return x % 2 != 0; }
};
struct ByLastDigit {
  __host__ __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

// CUB is called once for the size of its workspace, and then to work.
template <class Call>
void with_workspace(Call call) {
  size_t bytes = 0;
  OK(call(nullptr, bytes));
  OK(call(unwritten<char>(bytes), bytes));
}

SCENARIO(thrust_algorithms) {
  for (const int count : {1, 1000, 40001}) {
    Ints values = random_ints(count, 1000), expected(count);
    thrust::device_vector<int> x(values.begin(), values.end()), y(count);
    const auto contents = [](auto& vector, size_t size) {
      return on_host(vector.data().get(), size);
    };
    EXPECT(thrust::reduce(x.begin(), x.end()) == std::accumulate(values.begin(), values.end(), 0));
    thrust::inclusive_scan(x.begin(), x.end(), y.begin());
    std::partial_sum(values.begin(), values.end(), expected.begin());
    EXPECT(contents(y, count) == expected);
    const size_t kept = thrust::copy_if(x.begin(), x.end(), y.begin(), IsOdd{}) - y.begin();
    expected.erase(std::copy_if(values.begin(), values.end(), expected.begin(), IsOdd{}),
                   expected.end());
    EXPECT(contents(y, kept) == expected);
    thrust::stable_sort(x.begin(), x.end(), ByLastDigit{});
    std::stable_sort(values.begin(), values.end(), ByLastDigit{});
    EXPECT(contents(x, count) == values);
    thrust::sort(x.begin(), x.end());
    std::sort(values.begin(), values.end());
    EXPECT(contents(x, count) == values);
  }
}

SCENARIO(cub_algorithms) {
  const int count = 30011;
  Ints values = random_ints(count, 256), expected(count), bins(16);
  int *x = on_device(values), *y = unwritten(count), *one = unwritten(1);
  with_workspace([&](void* space, size_t& bytes) {
    return cub::DeviceReduce::Sum(space, bytes, x, one, count);
  });
  EXPECT(on_host(one, 1)[0] == std::accumulate(values.begin(), values.end(), 0));
  with_workspace([&](void* space, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(space, bytes, x, y, count);
  });
  std::exclusive_scan(values.begin(), values.end(), expected.begin(), 0);
  EXPECT(on_host(y, count) == expected);
  with_workspace([&](void* space, size_t& bytes) {
    return cub::DeviceSelect::If(space, bytes, x, y, one, count, IsOdd{});
  });
  expected.erase(std::copy_if(values.begin(), values.end(), expected.begin(), IsOdd{}),
                 expected.end());
  EXPECT(on_host(y, on_host(one, 1)[0]) == expected);
  with_workspace([&](void* space, size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(space, bytes, x, y, 17, 0, 256, count);
  });
  for (const int value : values) ++bins[value / 16];
  EXPECT(on_host(y, 16) == bins);
  with_workspace([&](void* space, size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(space, bytes, x, y, count);
  });
  std::sort(values.begin(), values.end());
  EXPECT(on_host(y, count) == values);
}
