// Decodes the operands of matrix instructions, and lays their elements out over a warp's lanes.

#include "ptx/instructions/fragment.hpp"

#include <algorithm>

namespace kerncheck::ptx {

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

MatrixShape take_matrix_shape(Decoder& decoder) {
  static const std::map<std::string_view, MatrixShape> shapes{
      {"m8n8k4", {8, 8, 4}},       {"m8n8k16", {8, 8, 16}},     {"m8n8k32", {8, 8, 32}},
      {"m8n8k128", {8, 8, 128}},   {"m16n8k4", {16, 8, 4}},     {"m16n8k8", {16, 8, 8}},
      {"m16n8k16", {16, 8, 16}},   {"m16n8k32", {16, 8, 32}},   {"m16n8k64", {16, 8, 64}},
      {"m16n8k128", {16, 8, 128}}, {"m16n8k256", {16, 8, 256}}, {"m16n16k8", {16, 16, 8}},
      {"m16n16k16", {16, 16, 16}}, {"m8n32k16", {8, 32, 16}},   {"m32n8k16", {32, 8, 16}}};
  const auto name = decoder.take_first([](std::string_view word) { return shapes.contains(word); });
  if (!name) throw Unsupported("its shape is unknown");
  return shapes.at(*name);
}

std::optional<Fragment> take_element_type(Decoder& decoder) {
  static const std::map<std::string_view, Fragment> types{
      {"f64", {{}, &kF64, 64}},    {"f32", {{}, &kF32, 32}},         {"tf32", {{}, &kTf32, 32}},
      {"f16", {{}, &kF16, 16}},    {"bf16", {{}, &kBf16, 16}},       {"e4m3", {{}, &kF8E4M3, 8}},
      {"e5m2", {{}, &kF8E5M2, 8}}, {"s32", {{}, nullptr, 32, true}}, {"s8", {{}, nullptr, 8, true}},
      {"u8", {{}, nullptr, 8}},    {"s4", {{}, nullptr, 4, true}},   {"u4", {{}, nullptr, 4}},
      {"b1", {{}, nullptr, 1}}};
  const auto name = decoder.take_first([](std::string_view word) { return types.contains(word); });
  return name ? std::optional(types.at(*name)) : std::nullopt;
}

// Every form has one layout. The matrix is cut into tiles of 8 rows, taken down and then across.
// Four lanes share each row of a tile, and each holds neighbouring elements of it: a register's
// worth of an operand, or two of an accumulator.
uint32_t add_fragment(Decoder& decoder, Fragment type, int rows, int columns, FragmentUse use,
                      bool is_written) {
  const Type word = type.bits == 64 ? kB64 : kB32;
  for (const Operand& name : decoder.next_group())
    type.registers.push_back(is_written ? decoder.destination(name, word)
                                        : decoder.source(name, word));
  const int neighbours = use == FragmentUse::accumulator ? 2 : word.bits / type.bits;
  const int held = rows * columns / kWarpSize;
  if (columns % (4 * neighbours) != 0 ||
      std::ssize(type.registers) * word.bits % (held * type.bits) != 0)
    throw Unsupported("it has no form with this shape, type and number of registers");
  type.rows = rows;
  type.columns = columns;
  type.positions.resize(held);
  for (int index = 0; index < held; ++index) {
    const int tile = index / neighbours;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const int row = tile % (rows / 8) * 8 + lane / 4;
      const int column = (tile / (rows / 8) * 4 + lane % 4) * neighbours + index % neighbours;
      type.positions[index][lane] = static_cast<uint16_t>(row * columns + column);
    }
  }
  std::vector<Fragment>& fragments = decoder.builder().kernel().fragments;
  fragments.push_back(std::move(type));
  return static_cast<uint32_t>(fragments.size() - 1);
}

Instruction& emit_for_warp(Decoder& decoder, Handler run, const std::vector<Arg>& outputs,
                           std::vector<Arg> inputs) {
  decoder.ignore({"sync", "aligned"});
  inputs.push_back(decoder.constant(~Mask{0}, kB32));
  Instruction& op = decoder.emit(run, outputs, inputs);
  op.flow = Flow::collective;
  op.aligned = true;
  return op;
}

}  // namespace kerncheck::ptx
