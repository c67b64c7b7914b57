#include "ptx/registers.hpp"

namespace kerncheck::ptx {

void Registers::reset(const Program& program, const Row* constants) {
  constants_ = constants;
  rows_.resize(program.rows);
  undefined_.assign(program.rows, ~Mask{0});
  undefined_[0] = 0;
  shadowed_.assign(program.rows, 0);
}

uint64_t Registers::undefined_bits(Arg arg, int lane) const {
  if ((undefined_[arg.tag] & kLaneBits[lane]) == 0) return 0;
  const bool shadowed = (shadowed_[arg.tag] & kLaneBits[lane]) != 0;
  return low_bits(arg.bits) & (shadowed ? shadows_[arg.tag].bits[lane] : ~uint64_t{0});
}

Origin Registers::origin(Arg arg, int lane) const {
  return (shadowed_[arg.tag] & kLaneBits[lane]) != 0 ? shadows_[arg.tag].origins[lane] : Origin{};
}

void Registers::set_undefined_bits(Arg arg, int lane, uint64_t bits, Origin origin) {
  if ((bits & low_bits(arg.bits)) == 0) {
    define(arg, kLaneBits[lane]);
    return;
  }
  if (arg.tag >= shadows_.size()) shadows_.resize(arg.tag + 1);
  undefined_[arg.tag] |= kLaneBits[lane];
  shadowed_[arg.tag] |= kLaneBits[lane];
  shadows_[arg.tag].bits[lane] = bits;
  shadows_[arg.tag].origins[lane] = origin;
}

void Registers::copy(Arg to, Arg from, Mask mask) {
  for_each_lane(mask, [&](int lane) {
    set(to, lane, get(from, lane));
    set_undefined_bits(to, lane, undefined_bits(from, lane), origin(from, lane));
  });
}

}  // namespace kerncheck::ptx
