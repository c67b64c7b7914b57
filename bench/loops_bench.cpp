// Benchmarks that need no target: the plain MPFR loops that the oracle is set beside, which only
// compute the exact results, the statistics of distances in ULP, and plain loops on the host.

#include <benchmark/benchmark.h>
#include <mpfr.h>

#include "core/util/random.hpp"
#include "oracle/judge/output_verdict.hpp"

namespace kerncheck {
namespace {

constexpr int kSide = 128;  // Of the matrices.
constexpr int kRow = 1024;  // The others have this many rows, of this length.
constexpr int kBits = 128;

std::vector<float> normal_floats(size_t count) {
  Random random(count);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.normal());
  return values;
}

class Numbers {
 public:
  explicit Numbers(size_t count) : all_(count) {
    for (size_t i = 0; const float value : normal_floats(count)) {
      mpfr_init2(&all_[i], kBits);
      mpfr_set_flt(&all_[i++], value, MPFR_RNDN);
    }
  }
  Numbers(const Numbers&) = delete;
  Numbers& operator=(const Numbers&) = delete;
  ~Numbers() {
    for (auto& number : all_) mpfr_clear(&number);
  }

  mpfr_ptr operator[](int index) { return &all_[index]; }

 private:
  std::vector<__mpfr_struct> all_;
};

void mpfr_matmul(benchmark::State& state) {
  constexpr size_t kCount = size_t{kSide} * kSide;
  Numbers a(kCount), b(kCount), c(kCount);
  while (state.KeepRunning()) {
    for (int i = 0; i < kSide * kSide; ++i) {
      mpfr_set_zero(c[i], 1);
      for (int k = 0; k < kSide; ++k)
        mpfr_fma(c[i], a[i / kSide * kSide + k], b[k * kSide + i % kSide], c[i], MPFR_RNDN);
    }
  }
}

template <class Work>
void on_each_row(benchmark::State& state, Work&& work) {
  const std::vector<float> inputs = normal_floats(size_t{kRow} * kRow);
  Numbers row(kRow);
  while (state.KeepRunning()) {
    for (size_t first = 0; first < inputs.size(); first += kRow) {
      for (int i = 0; i < kRow; ++i) mpfr_set_flt(row[i], inputs[first + i], MPFR_RNDN);
      work(row);
    }
  }
}

void mpfr_exponential(benchmark::State& state) {
  on_each_row(state, [](Numbers& x) {
    for (int i = 0; i < kRow; ++i) mpfr_exp(x[i], x[i], MPFR_RNDN);
  });
}

void mpfr_softmax(benchmark::State& state) {
  Numbers sum(1);
  on_each_row(state, [&](Numbers& x) {
    mpfr_set_zero(sum[0], 1);
    for (int i = 0; i < kRow; ++i) {
      mpfr_exp(x[i], x[i], MPFR_RNDN);
      mpfr_add(sum[0], sum[0], x[i], MPFR_RNDN);
    }
    for (int i = 0; i < kRow; ++i) mpfr_div(x[i], x[i], sum[0], MPFR_RNDN);
  });
}

void mpfr_layernorm(benchmark::State& state) {
  Numbers gain(kRow), bias(kRow), sums(2);
  const mpfr_ptr mean = sums[0], scale = sums[1];
  on_each_row(state, [&](Numbers& x) {
    mpfr_set_zero(mean, 1);
    mpfr_set_zero(scale, 1);
    for (int i = 0; i < kRow; ++i) mpfr_add(mean, mean, x[i], MPFR_RNDN);
    mpfr_div_ui(mean, mean, kRow, MPFR_RNDN);
    for (int i = 0; i < kRow; ++i) {
      mpfr_sub(x[i], x[i], mean, MPFR_RNDN);
      mpfr_fma(scale, x[i], x[i], scale, MPFR_RNDN);
    }
    mpfr_div_ui(scale, scale, kRow, MPFR_RNDN);
    mpfr_add_d(scale, scale, 1e-5, MPFR_RNDN);
    mpfr_rec_sqrt(scale, scale, MPFR_RNDN);
    for (int i = 0; i < kRow; ++i) {
      mpfr_mul(x[i], x[i], scale, MPFR_RNDN);
      mpfr_fma(x[i], x[i], gain[i], bias[i], MPFR_RNDN);
    }
  });
}

void ulp_statistics(benchmark::State& state) {
  Tensor expected = Tensor::zeros(DType::f32, {1 << 24}), got = expected;
  Random random(0);
  for (int64_t i = 0, size = got.size(); i < size; ++i) {
    expected.set_value(i, random.normal());
    got.set_bits(i, expected.bits(i) + random.below(4));
  }
  while (state.KeepRunning()) benchmark::DoNotOptimize(oracle::distance({}, "y", got, expected));
}

// The executor's add and matmul, as plain loops that check nothing.
void host_add(benchmark::State& state) {
  const std::vector<float> a = normal_floats(1 << 24), b(a.rbegin(), a.rend());
  std::vector<float> c(a.size());
  while (state.KeepRunning()) {
    for (size_t i = 0; i < c.size(); ++i) c[i] = a[i] + b[i];
    benchmark::DoNotOptimize(c.data());
  }
}

void host_matmul(benchmark::State& state) {
  size_t n = 400;
  benchmark::DoNotOptimize(n);
  const std::vector<float> a = normal_floats(n * n), b(a.rbegin(), a.rend());
  std::vector<float> c(a.size());
  while (state.KeepRunning()) {
    for (size_t i = 0; i < c.size(); ++i) {
      float sum = 0;
      for (size_t k = 0, row = i / n, column = i % n; k < n; ++k)
        sum += a[row * n + k] * b[k * n + column];
      c[i] = sum;
    }
    benchmark::DoNotOptimize(c.data());
  }
}

BENCHMARK(host_add)->Unit(benchmark::kMicrosecond);
BENCHMARK(host_matmul)->Unit(benchmark::kMicrosecond);
BENCHMARK(mpfr_matmul)->Unit(benchmark::kMicrosecond);
BENCHMARK(mpfr_exponential)->Unit(benchmark::kMicrosecond);
BENCHMARK(mpfr_softmax)->Unit(benchmark::kMicrosecond);
BENCHMARK(mpfr_layernorm)->Unit(benchmark::kMicrosecond);
BENCHMARK(ulp_statistics)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace kerncheck
