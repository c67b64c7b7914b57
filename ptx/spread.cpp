#include "ptx/lanes.hpp"

namespace kerncheck::ptx {
namespace {

constexpr uint64_t kAll = ~uint64_t{0};

Origin first_origin(const Instruction& op, const Registers& regs, int lane) {
  Origin origin;
  for (size_t i = 0; i < op.inputs && origin.pc == Origin::kNone; ++i) {
    if (regs.undefined_bits(op.in[i], lane) != 0) origin = regs.origin(op.in[i], lane);
  }
  return origin;
}

uint64_t any_input_bits(const Instruction& op, const Registers& regs, int lane, size_t from = 0) {
  uint64_t bits = 0;
  for (size_t i = from; i < op.inputs; ++i) bits |= regs.undefined_bits(op.in[i], lane);
  return bits;
}

template <class Bits>
void spread(const Instruction& op, Warp& warp, Mask mask, Bits&& bits_of) {
  for_each_lane(mask, [&](int lane) {
    const Origin origin = first_origin(op, warp.regs, lane);
    const uint64_t bits = bits_of(lane);
    for (size_t i = 0; i < op.outputs; ++i) {
      warp.regs.set_undefined_bits(op.out[i], lane, bits, origin);
    }
  });
}

void spread_unless_decided(const Instruction& op, Warp& warp, Mask mask, uint64_t deciding) {
  const Registers& regs = warp.regs;
  spread(op, warp, mask, [&](int lane) {
    uint64_t decided = 0;
    for (size_t i = 0; i < op.inputs; ++i) {
      decided |= ~(regs.get(op.in[i], lane) ^ deciding) & ~regs.undefined_bits(op.in[i], lane);
    }
    return any_input_bits(op, regs, lane) & ~decided;
  });
}

}  // namespace

void spread_whole(const Instruction& op, Warp& warp, Mask mask) {
  spread(op, warp, mask, [](int) { return kAll; });
}

void spread_moved(const Instruction& op, Warp& warp, Mask mask) {
  Registers& regs = warp.regs;
  Instruction shadow = op;
  for (size_t i = 0; i < op.data_inputs; ++i) {
    shadow.in[i] = Registers::scratch(i, op.in[i].bits);
    for_each_lane(
        mask, [&](int lane) { regs.set(shadow.in[i], lane, regs.undefined_bits(op.in[i], lane)); });
  }
  for (size_t i = 0; i < op.outputs; ++i) {
    shadow.out[i] = Registers::scratch(op.data_inputs + i, op.out[i].bits);
  }
  op.run(shadow, warp, mask);
  for_each_lane(mask, [&](int lane) {
    const Origin origin = first_origin(op, regs, lane);
    const bool steered = any_input_bits(op, regs, lane, op.data_inputs) != 0;
    for (size_t i = 0; i < op.outputs; ++i) {
      regs.set_undefined_bits(op.out[i], lane, steered ? kAll : regs.get(shadow.out[i], lane),
                              origin);
    }
  });
}

void spread_bitwise(const Instruction& op, Warp& warp, Mask mask) {
  spread(op, warp, mask, [&](int lane) { return any_input_bits(op, warp.regs, lane); });
}

void spread_and(const Instruction& op, Warp& warp, Mask mask) {
  spread_unless_decided(op, warp, mask, 0);
}

void spread_or(const Instruction& op, Warp& warp, Mask mask) {
  spread_unless_decided(op, warp, mask, kAll);
}

void spread_halves(const Instruction& op, Warp& warp, Mask mask) {
  spread(op, warp, mask, [&](int lane) {
    const uint64_t bits = any_input_bits(op, warp.regs, lane);
    return ((bits & 0xffff) != 0 ? 0xffffU : 0U) | (bits >> 16 != 0 ? 0xffff0000U : 0U);
  });
}

}  // namespace kerncheck::ptx
