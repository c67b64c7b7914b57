#include "ptx/exec/registers.hpp"

namespace kerncheck::ptx {

void Registers::reset(const DecodedKernel& kernel, const Row* constants) {
  rows_.resize(kernel.value_rows);
  bases_ = {rows_.data(), constants};
  undefined_.assign(kernel.rows, ~Mask{0});
  undefined_[0] = 0;
  shadowed_.assign(kernel.rows, 0);
}

uint64_t Registers::undefined_bits(Arg arg, int lane) const {
  if ((undefined_[arg.shadow_row] & kLaneBits[lane]) == 0) return 0;
  const bool shadowed = (shadowed_[arg.shadow_row] & kLaneBits[lane]) != 0;
  return low_bits(arg.bits) & (shadowed ? shadows_[arg.shadow_row].bits[lane] : ~uint64_t{0});
}

Origin Registers::origin(Arg arg, int lane) const {
  return (shadowed_[arg.shadow_row] & kLaneBits[lane]) != 0 ? shadows_[arg.shadow_row].origins[lane]
                                                            : Origin{};
}

void Registers::set_undefined_bits(Arg arg, int lane, uint64_t bits, Origin origin) {
  if ((bits & low_bits(arg.bits)) == 0) {
    define(arg, kLaneBits[lane]);
    return;
  }
  if (arg.shadow_row >= shadows_.size()) shadows_.resize(arg.shadow_row + 1);
  undefined_[arg.shadow_row] |= kLaneBits[lane];
  shadowed_[arg.shadow_row] |= kLaneBits[lane];
  shadows_[arg.shadow_row].bits[lane] = bits;
  shadows_[arg.shadow_row].origins[lane] = origin;
}

void Registers::copy(Arg to, Arg from, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    set(to, lane, get(from, lane));
    set_undefined_bits(to, lane, undefined_bits(from, lane), origin(from, lane));
  });
}

}  // namespace kerncheck::ptx
