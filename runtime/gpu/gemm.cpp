#include "runtime/gpu/gemm.hpp"

#include <dlfcn.h>

#include <cmath>
#include <cstring>
#include <numbers>

#include "core/util/error.hpp"

namespace kerncheck::runtime {
namespace {

using Dgemm = void(const char*, const char*, const int*, const int*, const int*, const double*,
                   const double*, const int*, const double*, const int*, const double*, double*,
                   const int*);

Dgemm& host_dgemm() {
  static void* const blas = dlopen("libblas.so.3", RTLD_NOW | RTLD_LOCAL);
  if (!blas)
    throw Unsupported("cuBLAS's products need libblas.so.3; on Debian, install libopenblas0");
  return *reinterpret_cast<Dgemm*>(dlsym(blas, "dgemm_"));
}

// A matrix in row-major order, with the origin of each element that is undefined.
struct Operand {
  std::vector<double> values;
  std::map<size_t, std::optional<ptx::Origin>> undefined;
  uint64_t allocation = 0;
};

ptx::Allocation& reach(const Gemm::Matrix& matrix, bool stores, Memory& memory,
                       const Stream& stream, const DoerPtr& doer) {
  ptx::Allocation* allocation =
      memory.locate(matrix.elements.address, matrix.elements.span(), *doer);
  if (!allocation) {
    memory.report(
        {doer->target,
         {.kind = kinds::kOutOfBounds,
          .summary = doer->what + " was given memory of the host's that the GPU cannot reach"},
         "",
         "",
         doer->stack});
    throw Failure{cudaErrorIllegalAddress};
  }
  memory.touch(*allocation, matrix.elements.bytes(matrix.elements.address - allocation->address),
               stores, stream, doer);
  return *allocation;
}

Operand read_operand(const Gemm::Matrix& matrix, Memory& memory, const Stream& stream,
                     const DoerPtr& doer) {
  if (matrix.elements.span() == 0) return {};
  const ptx::Allocation& allocation = reach(matrix, false, memory, stream, doer);
  const DTypeInfo& type = info(matrix.dtype);
  Operand operand{.allocation = allocation.address};
  matrix.elements.for_each(matrix.elements.address - allocation.address, [&](uint64_t at) {
    uint64_t bits = 0;
    std::memcpy(&bits, allocation.bytes.data() + at, type.bytes());
    if (!allocation.bytes.is_defined(at, type.bytes()))
      operand.undefined[operand.values.size()] = allocation.bytes.origin(at);
    operand.values.push_back(type.decode(bits));
  });
  return operand;
}

double apply(Gemm::Epilogue epilogue, double x) {
  if (epilogue == Gemm::Epilogue::relu) return std::max(x, 0.0);
  if (epilogue == Gemm::Epilogue::none) return x;
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

// The origin of a result that was computed from an undefined element of `operand`.
ptx::Origin origin_from(const Operand& operand, Memory& memory, const DoerPtr& doer) {
  if (const std::optional<ptx::Origin>& own = operand.undefined.begin()->second)
    return own->computed();
  const ptx::Origin origin{0, ptx::Origin::Cause::unwritten, 0, memory.device.next_launch(), false};
  memory.device.origins().add(
      origin,
      {.kind = kinds::kUninitializedRead,
       .summary = fmt::format("a value that {} computed from bytes that nothing wrote", doer->what),
       .allocation = operand.allocation});
  memory.remember_origin(origin.launch, doer);
  return origin;
}

}  // namespace

void Gemm::run(Memory& memory, const Stream& stream, const DoerPtr& doer) const {
  const int rows = static_cast<int>(d.elements.sizes[0]),
            columns = static_cast<int>(d.elements.sizes[1]);
  const int depth = alpha == 0 ? 0 : static_cast<int>(a.elements.sizes[1]);
  if (rows == 0 || columns == 0) return;
  const auto read = [&](bool is_used, const Matrix& matrix) {
    return is_used ? read_operand(matrix, memory, stream, doer) : Operand{};
  };
  const Operand left = read(depth > 0, a), right = read(depth > 0, b), added = read(beta != 0, c),
                biases = read(bias.has_value(), bias.value_or(c));
  std::vector<double> sums = added.values;
  sums.resize(static_cast<size_t>(rows) * columns);
  // BLAS takes columns first, so it is given the transposed product.
  host_dgemm()("N", "N", &columns, &rows, &depth, &alpha, right.values.data(), &columns,
               left.values.data(), &std::max(depth, 1), &beta, sums.data(), &columns);

  std::vector<bool> spoilt_rows(rows), spoilt_columns(columns);
  for (const auto& [at, origin] : left.undefined) spoilt_rows[at / depth] = true;
  for (const auto& [at, origin] : right.undefined) spoilt_columns[at % columns] = true;
  ptx::Origin origin;
  for (const Operand* operand : {&left, &right, &added, &biases}) {
    if (!operand->undefined.empty()) origin = origin_from(*operand, memory, doer);
  }
  ptx::Allocation& output = reach(d, true, memory, stream, doer);
  const DTypeInfo& type = info(d.dtype);
  size_t next = 0;
  d.elements.for_each(d.elements.address - output.address, [&](uint64_t at) {
    const size_t i = next++;
    const uint64_t bits = type.encode(apply(epilogue, sums[i] + (bias ? biases.values[i] : 0)));
    std::memcpy(output.bytes.data() + at, &bits, type.bytes());
    output.bytes.define(at, type.bytes());
    if (!spoilt_rows[i / columns] && !spoilt_columns[i % columns] && !added.undefined.contains(i) &&
        !biases.undefined.contains(i))
      return;
    for (int byte = 0; byte < type.bytes(); ++byte)
      output.bytes.set_undefined_bits(at + byte, 0xff, origin);
  });
}

}  // namespace kerncheck::runtime
