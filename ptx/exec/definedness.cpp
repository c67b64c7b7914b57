// The rules by which undefined bits pass from the inputs of an instruction to its results.

#include "ptx/exec/lanewise.hpp"

namespace kerncheck::ptx {
namespace {

constexpr uint64_t kAll = ~uint64_t{0};

Origin first_origin(const Instruction& op, const Registers& regs, int lane) {
  Origin origin;
  for (size_t i = 0; i < op.inputs && origin.pc == kNoPc; ++i) {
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
void propagate(const Instruction& op, Warp& warp, Mask mask, Bits&& bits_of,
               bool computes = false) {
  for_each_lane(mask, [&](int lane) {
    const Origin origin = first_origin(op, warp.regs, lane);
    const uint64_t bits = bits_of(lane);
    for (size_t i = 0; i < op.outputs; ++i) {
      warp.regs.set_undefined_bits(op.out[i], lane, bits, computes ? origin.computed() : origin);
    }
  });
}

void propagate_unless_decided(const Instruction& op, Warp& warp, Mask mask, uint64_t deciding) {
  const Registers& regs = warp.regs;
  propagate(op, warp, mask, [&](int lane) {
    uint64_t decided = 0;
    for (size_t i = 0; i < op.inputs; ++i) {
      decided |= ~(regs.get(op.in[i], lane) ^ deciding) & ~regs.undefined_bits(op.in[i], lane);
    }
    return any_input_bits(op, regs, lane) & ~decided;
  });
}

}  // namespace

void report_undefined(const Instruction& op, const Warp& warp, Arg arg, int lane,
                      std::string_view use) {
  warp.context->notify(&Observer::on_undefined, op, warp, lane, warp.regs.origin(arg, lane), use);
}

void propagate_whole(const Instruction& op, Warp& warp, Mask mask) {
  propagate(op, warp, mask, [](int) { return kAll; }, true);
}

void propagate_moved(const Instruction& op, Warp& warp, Mask mask) {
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
                              steered ? origin.computed() : origin);
    }
  });
}

void propagate_shifted(const Instruction& op, Warp& warp, Mask mask) {
  Registers& regs = warp.regs;
  Mask whole = 0;
  for_each_lane(mask, [&](int lane) {
    if (std::countr_one(regs.undefined_bits(op.in[0], lane)) >= op.in[0].bits)
      whole |= kLaneBits[lane];
  });
  propagate_moved(op, warp, mask);
  for_each_lane(whole, [&](int lane) {
    if (const uint64_t bits = regs.undefined_bits(op.out[0], lane); bits != 0)
      regs.set_undefined_bits(op.out[0], lane, bits, regs.origin(op.out[0], lane).computed());
  });
}

void propagate_bitwise(const Instruction& op, Warp& warp, Mask mask) {
  propagate(op, warp, mask, [&](int lane) { return any_input_bits(op, warp.regs, lane); }, true);
}

void propagate_copied(const Instruction& op, Warp& warp, Mask mask) {
  propagate(op, warp, mask, [&](int lane) { return any_input_bits(op, warp.regs, lane); });
}

void propagate_and(const Instruction& op, Warp& warp, Mask mask) {
  propagate_unless_decided(op, warp, mask, 0);
}

void propagate_or(const Instruction& op, Warp& warp, Mask mask) {
  propagate_unless_decided(op, warp, mask, kAll);
}

void propagate_halves(const Instruction& op, Warp& warp, Mask mask) {
  propagate(
      op, warp, mask,
      [&](int lane) {
        const uint64_t bits = any_input_bits(op, warp.regs, lane);
        return ((bits & 0xffff) != 0 ? 0xffffU : 0U) | (bits >> 16 != 0 ? 0xffff0000U : 0U);
      },
      true);
}

}  // namespace kerncheck::ptx
