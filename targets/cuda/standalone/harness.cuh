#include <cuda_runtime.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace repro {

constexpr int kBug = 1;
constexpr int kCannotTell = 3;
constexpr int64_t kChunk = 1 << 24;
constexpr unsigned kHangSeconds = 10;

// An integer has no exponent bits. Without `has_infinity`, only the largest pattern is a NaN.
struct Format {
  int bytes, exponent_bits, mantissa_bits;
  bool is_signed, has_infinity;
};

struct Accepted {
  double low, high;
  bool nan;
};

struct Tensor {
  const char* name;
  Format format;
  bool is_input, is_output;
  int64_t start;
  std::vector<int64_t> shape, strides;
  std::vector<uint64_t> bits;        // What it starts with, if anything.
  std::vector<Accepted> accepted;    // For each element of an output.
  std::vector<uint64_t> wrong_bits;  // These are wrong if every output has them.
};

struct Pointer {
  size_t offset, tensor;
};

// A `__device__` variable, and its first value.
struct Variable {
  void* address;
  std::vector<uint8_t> bytes;
};

struct Launch {
  const void* kernel;
  dim3 grid, block;
  int shared;
  std::vector<std::vector<uint8_t>> parameters;
  std::vector<std::vector<Pointer>> pointers;  // Within each parameter.
  std::vector<Tensor> tensors;
  const char* finding;
  const char* tool;  // Of compute-sanitizer, for a bug that the hardware may hide.
  bool may_hang, may_not_launch;
  std::vector<Variable> host_resets;
};

template <class... Values>
[[noreturn]] void leave(int status, const char* format, Values... values) {
  std::printf(format, values...);
  std::printf("\n");
  std::exit(status);
}

inline void require(cudaError_t status, const char* step, int otherwise = kCannotTell) {
  if (status != cudaSuccess) leave(otherwise, "%s: %s", step, cudaGetErrorName(status));
}

template <class Symbol>
Variable variable(const Symbol& symbol) {
  Variable found{nullptr, std::vector<uint8_t>(sizeof symbol)};
  require(cudaGetSymbolAddress(&found.address, symbol), "finding a variable");
  require(cudaMemcpy(found.bytes.data(), found.address, sizeof symbol, cudaMemcpyDeviceToHost),
          "copying");
  return found;
}

inline double decode(uint64_t bits, const Format& format) {
  const int spare = 64 - 8 * format.bytes;
  if (format.exponent_bits == 0)
    return format.is_signed ? double(int64_t(bits << spare) >> spare) : double(bits);
  const uint64_t one = uint64_t{1} << format.mantissa_bits;
  const uint64_t fraction = bits % one;
  const int top = (1 << format.exponent_bits) - 1;
  const int exponent = int(bits / one) & top;
  double size = std::ldexp(double(exponent > 0 ? one + fraction : fraction),
                           std::max(exponent, 1) - top / 2 - format.mantissa_bits);
  if (exponent == top && format.has_infinity) size = fraction > 0 ? NAN : INFINITY;
  if (exponent == top && fraction == one - 1) size = NAN;
  return bits >> (format.exponent_bits + format.mantissa_bits) ? -size : size;
}

// A tensor on the GPU, with a pattern of bytes all round its elements.
struct Placed {
  const Tensor& tensor;
  uint8_t pattern;
  char* buffer = nullptr;
  char* first = nullptr;
  int64_t size = 0;
  std::vector<int64_t> offsets{0};

  Placed(const Tensor& tensor, uint8_t pattern, int64_t guard) : tensor(tensor), pattern(pattern) {
    const int width = tensor.format.bytes;
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      std::vector<int64_t> finer;
      for (const int64_t offset : offsets) {
        for (int64_t i = 0; i < tensor.shape[axis]; ++i)
          finer.push_back(offset + i * tensor.strides[axis] * width);
      }
      offsets = finer;
    }
    const int64_t span = offsets.empty() ? 0 : offsets.back() + width;
    size = std::max<int64_t>(tensor.start * width + span + 2 * guard, 1);
    require(cudaMalloc(&buffer, size), "allocating");
    first = buffer + guard + tensor.start * width;
    if (guard > 0) require(cudaMemset(buffer, pattern, size), "filling");
    for (size_t i = 0; i < tensor.bits.size(); ++i)
      require(cudaMemcpy(first + offsets[i], &tensor.bits[i], width, cudaMemcpyHostToDevice),
              "copying");
  }

  // Returns the elements and frees them, unless the pattern has changed.
  std::vector<uint64_t> collect() const {
    std::vector<uint64_t> bits(offsets.size());
    for (size_t i = 0; i < bits.size(); ++i) {
      require(cudaMemcpy(&bits[i], first + offsets[i], tensor.format.bytes, cudaMemcpyDeviceToHost),
              "copying");
      require(cudaMemset(first + offsets[i], pattern, tensor.format.bytes), "filling");
    }
    for (int64_t at = 0; at < size; at += kChunk) {
      std::vector<uint8_t> part(std::min(kChunk, size - at));
      require(cudaMemcpy(part.data(), buffer + at, part.size(), cudaMemcpyDeviceToHost), "copying");
      if (size_t(std::count(part.begin(), part.end(), pattern)) != part.size())
        leave(kBug, "a store near %s is not inside it", tensor.name);
    }
    require(cudaFree(buffer), "freeing");
    return bits;
  }
};

inline std::vector<Placed> run(Launch launch, const std::vector<Tensor>& tensors, uint8_t pattern,
                               int64_t guard) {
  std::vector<Placed> placed;
  for (const Tensor& tensor : tensors) placed.emplace_back(tensor, pattern, guard);
  std::vector<void*> arguments;
  for (size_t i = 0; i < launch.parameters.size(); ++i) {
    for (const Pointer& pointer : launch.pointers[i])
      std::memcpy(&launch.parameters[i][pointer.offset], &placed[pointer.tensor].first, 8);
    arguments.push_back(launch.parameters[i].data());
  }
  for (const Variable& reset : launch.host_resets)
    require(
        cudaMemcpy(reset.address, reset.bytes.data(), reset.bytes.size(), cudaMemcpyHostToDevice),
        "copying");
  const int refused = launch.may_not_launch ? kBug : kCannotTell;
  require(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               launch.shared),
          "asking for shared memory", refused);
  if (launch.may_hang) alarm(kHangSeconds);
  if (launch.grid.x > 0 && launch.grid.y > 0 && launch.grid.z > 0) {
    require(cudaLaunchKernel(launch.kernel, launch.grid, launch.block, arguments.data(),
                             launch.shared, nullptr),
            "launching", refused);
  }
  require(cudaDeviceSynchronize(), "the kernel ended with", kBug);
  alarm(0);
  return placed;
}

inline void check(const Launch& launch) {
  std::vector<std::vector<uint64_t>> before;
  // An element that holds each of two patterns in turn was never written. Each launch gets the
  // variables that the last one left, and the third tells whether the second wrote.
  for (const uint8_t pattern : {0xff, 0x7f, 0xff}) {
    std::vector<std::vector<uint64_t>> results;
    bool is_known = false, differs = false;
    for (const Placed& placed : run(launch, launch.tensors, pattern, 4096)) {
      const Tensor& tensor = placed.tensor;
      const std::vector<uint64_t> bits = placed.collect();
      if (tensor.is_input && bits != tensor.bits)
        leave(kBug, "%s is only an input, but has changed", tensor.name);
      const uint64_t ones = ~uint64_t{0} >> (64 - 8 * tensor.format.bytes);
      for (size_t i = 0; tensor.is_output && i < bits.size(); ++i) {
        const bool is_blank = tensor.bits.empty() && bits[i] == ones / 0xff * pattern;
        if (is_blank && !before.empty() &&
            before[results.size()][i] == ones / 0xff * (pattern ^ 0x80))
          leave(kBug, "element %zu of %s was never written", i, tensor.name);
        if (is_blank || tensor.accepted.empty()) continue;
        const double value = decode(bits[i], tensor.format);
        const Accepted& accepted = tensor.accepted[i];
        if (std::isnan(value) ? accepted.nan : accepted.low <= value && value <= accepted.high)
          continue;
        leave(kBug, "element %zu of %s\nexpected: %.17g to %.17g\nactual:   %.17g", i, tensor.name,
              accepted.low, accepted.high, value);
      }
      is_known |= !tensor.wrong_bits.empty();
      differs |= !tensor.wrong_bits.empty() && bits != tensor.wrong_bits;
      results.push_back(bits);
    }
    if (is_known && !differs) leave(kBug, "the outputs are those of: %s", launch.finding);
    before = results;
  }
}

inline int main(int argc, char** argv, const Launch& launch) {
  std::signal(SIGALRM, [](int) {
    const char text[] = "the kernel hangs\n";
    _exit(write(STDOUT_FILENO, text, sizeof(text) - 1) < 0 ? kCannotTell : kBug);
  });
  if (argc > 1 && std::strcmp(argv[1], "--bare") == 0) {
    run(launch, launch.tensors, 0, 0);
    return 0;
  }
  check(launch);
  if (!launch.tool) leave(0, "%s", "the results are right");
  std::printf("the results are right, but a GPU may hide this bug: %s\n", launch.finding);
  std::fflush(stdout);
  execlp("compute-sanitizer", "compute-sanitizer", "--tool", launch.tool, "--error-exitcode", "1",
         argv[0], "--bare", nullptr);
  leave(kCannotTell, "to look for it, put compute-sanitizer on PATH, which has %s", launch.tool);
}

}  // namespace repro
