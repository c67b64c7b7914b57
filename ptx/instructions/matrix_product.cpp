// `mma` and `wmma.mma`.

#include <algorithm>
#include <cmath>

#include "ptx/instructions/fragment.hpp"
#include "ptx/tensor_core.hpp"

namespace kerncheck::ptx {
namespace {

// An instruction's fragments follow each other in this order.
enum Which : uint8_t { kResult, kLeft, kRight, kAddend };
// Its `offset` holds these.
enum ProductFlags : uint8_t { kSaturates = 1, kDiffers = 2 };

constexpr int kTf32Padding = 13;

// One undefined element spoils every result that it goes into.
struct Spoiled {
  std::array<std::optional<Origin>, 256> results;
  bool any = false;
};

double value_of(const Fragment& type, uint64_t bits) {
  if (type.format == &kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type.format) return type.format->decode(type.format == &kTf32 ? bits >> kTf32Padding : bits);
  const int spare = 64 - type.bits;
  return static_cast<double>(type.is_signed ? static_cast<int64_t>(bits << spare) >> spare
                                            : static_cast<int64_t>(bits));
}

uint64_t bits_of(const Fragment& type, double value, bool saturates) {
  if (type.format == &kF32) return to_word(static_cast<float>(value));
  if (type.format) return type.format->encode(value);
  if (saturates) value = std::clamp(value, -0x1p31, 0x1p31 - 1);
  return static_cast<uint32_t>(static_cast<int64_t>(value));
}

void gather(const Fragment* fragments, Which which, const Registers& regs, double* into,
            Spoiled& spoiled) {
  const Fragment& from = fragments[which];
  const int m = fragments[kResult].rows;
  const int n = fragments[kResult].columns;
  const int shift = std::countr_zero<uint32_t>(from.columns);
  for (size_t index = 0; index < from.positions.size(); ++index) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const Loaded element = read_element(from, regs, index, lane);
      const int position = from.positions[index][lane];
      const int row = position >> shift;
      into[which == kRight ? (position - (row << shift)) * n + row : position] =
          value_of(from, element.value);
      if (element.undefined >> (from.format == &kTf32 ? kTf32Padding : 0) == 0) continue;
      spoiled.any = true;
      if (which == kAddend) spoiled.results[position] = element.origin;
      for (int j = 0; which == kLeft && j < n; ++j) spoiled.results[row * n + j] = element.origin;
      for (int i = 0; which == kRight && i < m; ++i) spoiled.results[i * n + row] = element.origin;
    }
  }
}

// f64 is a chain of fused multiply-adds, and integers are exact in that too.
void multiply_add_plainly(Matrices& x, bool counts_differences) {
  for (int at = 0; at < x.m * x.n; ++at) {
    for (int i = 0; i < x.k; ++i) {
      const double a = x.a[at / x.n * x.k + i];
      const double b = x.b[i * x.n + at % x.n];
      x.c[at] = counts_differences ? x.c[at] + (a != b ? 1 : 0) : std::fma(a, b, x.c[at]);
    }
  }
}

void product(const Instruction& op, Warp& warp, Mask /*mask*/) {
  const Fragment* fragments = &warp.machine->program->fragments[op.variant];
  const Fragment& result = fragments[kResult];
  Matrices x;
  x.m = result.rows;
  x.n = result.columns;
  x.k = fragments[kLeft].columns;
  Spoiled spoiled;
  gather(fragments, kLeft, warp.regs, x.a.data(), spoiled);
  gather(fragments, kRight, warp.regs, x.b.data(), spoiled);
  gather(fragments, kAddend, warp.regs, x.c.data(), spoiled);
  if (result.format && result.format != &kF64) {
    multiply_add(x,
                 {fragments[kLeft].format, fragments[kRight].format, fragments[kAddend].format,
                  result.format},
                 warp.machine->launch->tensor_cores);
  } else {
    multiply_add_plainly(x, (op.offset & kDiffers) != 0);
  }
  write_elements(result, warp.regs, [&](size_t index, int lane) {
    const int position = result.positions[index][lane];
    Loaded element{bits_of(result, x.c[position], (op.offset & kSaturates) != 0)};
    if (spoiled.any && spoiled.results[position])
      element = {element.value, low_bits(result.bits), *spoiled.results[position]};
    return element;
  });
}

bool go_together(const std::vector<Fragment>& types, const MatrixShape& shape) {
  const Fragment& operand = types[kLeft];
  const auto adds_them = [&](const Fragment& sum) {
    if (!operand.format) return !sum.format && sum.bits == 32 && operand.bits < 32;
    if (operand.format == &kF64) return sum.format == &kF64;
    return operand.format != &kF32 && (sum.format == &kF32 || sum.format == &kF16) &&
           shape.k * operand.bits <= 256;
  };
  return operand.bits == types[kRight].bits && !operand.format == !types[kRight].format &&
         adds_them(types[kResult]) && adds_them(types[kAddend]);
}

}  // namespace

void decode_matrix_product(Decoder& decoder) {
  Decoder& d = decoder;
  if (d.has("sp") || d.has("sp::ordered_metadata"))
    throw Unsupported("sparse products are not supported");
  const MatrixShape shape = take_matrix_shape(d);
  std::vector<Fragment> types;
  while (auto type = take_element_type(d)) types.push_back(std::move(*type));
  // wmma leaves out operands of f16, and its loads have dealt with their layouts.
  const bool is_wmma = d.opcode() == "wmma";
  if (is_wmma && types.size() == 2) types.insert(types.begin() + 1, 2, Fragment{{}, &kF16, 16});
  if (types.size() != 4 || !go_together(types, shape))
    throw Unsupported("it has no form with these types");
  d.ignore({"row", "col", "rn", "and", "popc"});
  const uint64_t flags = (d.take("satfinite") && !types[kResult].format ? kSaturates : 0) |
                         (d.take("xor") ? kDiffers : 0);
  const uint32_t first =
      add_fragment(d, types[kResult], shape.m, shape.n, FragmentUse::accumulator, true);
  add_fragment(d, types[kLeft], shape.m, shape.k, FragmentUse::operand, false);
  add_fragment(d, types[kRight], shape.n, shape.k, FragmentUse::operand, false);
  add_fragment(d, types[kAddend], shape.m, shape.n, FragmentUse::accumulator, false);
  Instruction& op = emit_for_warp(d, vectorized<product>(), {}, {});
  op.variant = first;
  op.offset = flags;
}

}  // namespace kerncheck::ptx
