#pragma once

#include "ptx/instructions/payload.hpp"

namespace kerncheck::ptx {

/// The size of a matrix product: an m by k matrix times a k by n one.
struct MatrixShape {
  int m = 0, n = 0, k = 0;
};

/// The low bits of a tf32's word, which a product ignores.
inline constexpr int kTf32Padding = 13;

/// Between the bits of one element of this type and its value.
double value_of(const Fragment& type, uint64_t bits);
uint64_t bits_of(const Fragment& type, double value, bool saturates);

/// Takes a modifier such as .m16n8k16.
MatrixShape take_matrix_shape(Decoder& decoder);
/// Takes the next type modifier, and returns a fragment that has nothing but its type.
std::optional<Fragment> take_element_type(Decoder& decoder);

/// Whether a fragment is a factor of a product or its sum. The two are laid out differently.
enum class FragmentUse : uint8_t { operand, accumulator };
/// Takes the next operand as the registers of `type`'s matrix, and adds that to the kernel.
/// Returns its index there.
uint32_t add_fragment(Decoder& decoder, Fragment type, int rows, int columns, FragmentUse use,
                      bool is_written);

/// Element `index` of those that a lane holds.
inline TrackedValue read_element(const Fragment& fragment, const Registers& regs, size_t index,
                                 int lane) {
  const int bit = static_cast<int>(index) * fragment.bits;
  const int width = fragment.registers[0].bits;
  return extract(read_register(regs, fragment.registers[bit / width], lane), bit % width,
                 fragment.bits);
}

/// Sets every register from `element(index, lane)`. Some forms hold each element several times.
template <class Element>
void write_elements(const Fragment& fragment, Registers& regs, Element&& element) {
  const int count = fragment.registers[0].bits / fragment.bits;
  for (size_t first = 0; const Arg arg : fragment.registers) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      TrackedValue word;
      for (int i = 0; i < count; ++i) insert(word, element(first + i, lane), i * fragment.bits);
      write_register(regs, arg, lane, word);
    }
    first = (first + count) % fragment.positions.size();
  }
}

/// Emits an instruction that all 32 lanes run together.
Instruction& emit_for_warp(Decoder& decoder, Handler run, const std::vector<Arg>& outputs,
                           std::vector<Arg> inputs);

void decode_matrix_product(Decoder& decoder);

}  // namespace kerncheck::ptx
