#pragma once

#include <string>

#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {

// For instructions whose bytes do not go straight between one lane's registers and its address.

void load_parcel(const Instruction& op, Warp& warp, Mask mask, const Reach& from, Parcel& parcel);
void store_parcel(const Instruction& op, Warp& warp, Mask mask, Reach to, const Parcel& parcel);

/// Up to 8 bytes of one lane's share.
Loaded take_bytes(const Parcel& parcel, int lane, int skip, int count);
void put_bytes(Parcel& parcel, int lane, int skip, int count, const Loaded& value);

inline Loaded read_register(const Registers& regs, Arg arg, int lane) {
  if ((regs.undefined(arg) & kLaneBits[lane]) == 0) return {regs.get(arg, lane)};
  return {regs.get(arg, lane), regs.undefined_bits(arg, lane), regs.origin(arg, lane)};
}

inline void write_register(Registers& regs, Arg arg, int lane, const Loaded& value) {
  regs.set(arg, lane, value.value);
  if (value.undefined == 0) return regs.define(arg, kLaneBits[lane]);
  regs.set_undefined_bits(arg, lane, value.undefined, value.origin);
}

/// Puts `part` into `whole`, whose bits from `shift` on must be clear.
inline void insert(Loaded& whole, const Loaded& part, int shift) {
  whole.value |= part.value << shift;
  whole.undefined |= part.undefined << shift;
  if (part.undefined != 0) whole.origin = part.origin;
}

inline Loaded extract(const Loaded& whole, int shift, int bits) {
  return {whole.value >> shift & low_bits(bits), whole.undefined >> shift & low_bits(bits),
          whole.origin};
}

/// Ends the launch, for an operand or a state that the ISA rules out.
[[noreturn]] void misuse(const Instruction& op, const Warp& warp, int lane, const std::string& why);

/// Has the mbarrier at `barrier` signalled when these copies end. See Signal for `bytes`.
void promise_signal(const Instruction& op, Warp& warp, int lane, const Reach& barrier,
                    const Copies& copies, int64_t bytes);
/// For `cp.async.mbarrier.arrive`.
void decode_copy_arrival(Decoder& decoder);

}  // namespace kerncheck::ptx
