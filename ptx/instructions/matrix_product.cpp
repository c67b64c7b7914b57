// The matrix products, `mma` and `wmma.mma`.

#include <algorithm>
#include <cmath>

#include "ptx/instructions/fragment.hpp"
#include "ptx/instructions/halves.hpp"
#include "ptx/instructions/tensor_core.hpp"

namespace kerncheck::ptx {
namespace {

// An instruction's fragments follow each other in this order.
enum Which : uint8_t { kResult, kLeft, kRight, kAddend };
// Its `offset` holds these.
enum ProductFlags : uint8_t { kSaturates = 1, kDiffers = 2 };

// Which results of a product are undefined, and why. One undefined element of an operand makes
// every result that it goes into undefined.
struct UndefinedResults {
  std::array<std::optional<Origin>, 256> results;
  bool any = false;
};

void gather(const Fragment* fragments, Which which, const Registers& regs, double* into,
            UndefinedResults& undefined_results) {
  const Fragment& from = fragments[which];
  const int m = fragments[kResult].rows;
  const int n = fragments[kResult].columns;
  const int shift = std::countr_zero<uint32_t>(from.columns);
  for (size_t index = 0; index < from.positions.size(); ++index) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const TrackedValue element = read_element(from, regs, index, lane);
      const int position = from.positions[index][lane];
      const int row = position >> shift;
      into[which == kRight ? (position - (row << shift)) * n + row : position] =
          value_of(from, element.value);
      if (element.undefined >> (from.format == &kTf32 ? kTf32Padding : 0) == 0) continue;
      undefined_results.any = true;
      if (which == kAddend) undefined_results.results[position] = element.origin;
      for (int j = 0; which == kLeft && j < n; ++j)
        undefined_results.results[row * n + j] = element.origin;
      for (int i = 0; which == kRight && i < m; ++i)
        undefined_results.results[i * n + row] = element.origin;
    }
  }
}

[[gnu::noinline]] void product(const Instruction& op, Warp& warp, Mask /*mask*/) {
  const Fragment* fragments = &warp.context->kernel->fragments[op.variant];
  const Fragment& result = fragments[kResult];
  Matrices x;
  x.m = result.rows;
  x.n = result.columns;
  x.k = fragments[kLeft].columns;
  UndefinedResults undefined_results;
  gather(fragments, kLeft, warp.regs, x.a.data(), undefined_results);
  gather(fragments, kRight, warp.regs, x.b.data(), undefined_results);
  gather(fragments, kAddend, warp.regs, x.c.data(), undefined_results);
  if (result.format && result.format != &kF64) {
    multiply_add(x,
                 {fragments[kLeft].format, fragments[kRight].format, fragments[kAddend].format,
                  result.format},
                 warp.context->launch->tensor_cores);
  } else {
    multiply_add_plainly(x, (op.offset & kDiffers) != 0);
  }
  write_elements(result, warp.regs, [&](size_t index, int lane) {
    const int position = result.positions[index][lane];
    TrackedValue element{bits_of(result, x.c[position], (op.offset & kSaturates) != 0)};
    if (undefined_results.any && undefined_results.results[position])
      element = {element.value, low_bits(result.bits),
                 undefined_results.results[position]->computed()};
    return element;
  });
}

// Returns false if any of the fragment's registers is undefined.
bool gather_floats(const Fragment& from, const Registers& regs, bool transposes, float* into) {
  const int shift = std::countr_zero<uint32_t>(from.columns);
  const size_t per_register = 32 / from.bits;
  for (size_t index = 0; index < from.positions.size(); ++index) {
    const Arg arg = from.registers[index / per_register];
    if (regs.undefined(arg) != 0) return false;
    const auto* words = regs.lanes<uint32_t>(arg);
    const int skip = static_cast<int>(index % per_register) * 16;
    Lanes<float> values;
    const auto decode = [&](auto&& value_of) {
      for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = value_of(words[lane] >> skip);
    };
    const uint32_t kept = from.format == &kTf32 ? ~0U << kTf32Padding : ~0U;
    if (from.bits == 32) {
      decode([&](uint32_t word) { return std::bit_cast<float>(word & kept); });
    } else {
      from.format == &kF16 ? decode(widen<Half::f16>) : decode(widen<Half::bf16>);
    }
    Lanes<uint16_t> places = from.positions[index];
    for (uint16_t& place : places) {
      if (transposes)
        place = static_cast<uint16_t>((place & (from.columns - 1)) * from.rows + (place >> shift));
    }
    for (int lane = 0; lane < kWarpSize; ++lane) into[places[lane]] = values[lane];
  }
  return true;
}

// For operands of 16 bits or tf32, and sums in f32. What is undefined or extreme goes the slow way.
void product_in_f32(const Instruction& op, Warp& warp, Mask mask) {
  const Fragment* fragments = &warp.context->kernel->fragments[op.variant];
  const Fragment& result = fragments[kResult];
  const FloatFormat& operands = *fragments[kLeft].format;
  FloatMatrices x;
  x.m = result.rows;
  x.n = result.columns;
  x.k = fragments[kLeft].columns;
  if (!gather_floats(fragments[kLeft], warp.regs, false, x.a.data()) ||
      !gather_floats(fragments[kRight], warp.regs, true, x.b.data()) ||
      !gather_floats(fragments[kAddend], warp.regs, false, x.c.data()) ||
      !multiply_add_quickly(x, operands, step_of(operands, warp.context->launch->tensor_cores)))
    return product(op, warp, mask);
  for (size_t index = 0; index < result.registers.size(); ++index) {
    const Lanes<uint16_t>& places = result.positions[index % result.positions.size()];
    Lanes<uint32_t> words;
    for (int lane = 0; lane < kWarpSize; ++lane)
      words[lane] = std::bit_cast<uint32_t>(x.c[places[lane]]);
    warp.regs.write(result.registers[index], words, ~Mask{0});
    warp.regs.define(result.registers[index], ~Mask{0});
  }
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
  const bool is_in_f32 = types[kResult].format == &kF32 && types[kAddend].format == &kF32 &&
                         types[kLeft].bits >= 16 && types[kLeft].format == types[kRight].format;
  Instruction& op = emit_for_warp(d, is_in_f32 ? vectorized<product_in_f32>() : product, {}, {});
  op.variant = first;
  op.offset = flags;
}

}  // namespace kerncheck::ptx
