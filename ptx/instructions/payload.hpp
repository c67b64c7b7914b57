#pragma once

#include <string>

#include "ptx/instructions/access.hpp"

namespace kerncheck::ptx {

// For instructions whose bytes do not go straight between one lane's registers and its address.

[[gnu::noinline]] void load_payload(const Instruction& op, Warp& warp, Mask mask,
                                    const AccessRequest& from, Payload& payload);
[[gnu::noinline]] void store_payload(const Instruction& op, Warp& warp, Mask mask, AccessRequest to,
                                     const Payload& payload);

/// Up to 8 bytes of one lane's share.
TrackedValue take_bytes(const Payload& payload, int lane, int skip, int count);
void put_bytes(Payload& payload, int lane, int skip, int count, const TrackedValue& value);

inline TrackedValue read_register(const Registers& regs, Arg arg, int lane) {
  if ((regs.undefined(arg) & kLaneBits[lane]) == 0) return {regs.get(arg, lane)};
  return {regs.get(arg, lane), regs.undefined_bits(arg, lane), regs.origin(arg, lane)};
}

inline void write_register(Registers& regs, Arg arg, int lane, const TrackedValue& value) {
  regs.set(arg, lane, value.value);
  if (value.undefined == 0) return regs.define(arg, kLaneBits[lane]);
  regs.set_undefined_bits(arg, lane, value.undefined, value.origin);
}

/// Puts `part` into `whole`, whose bits from `shift` on must be clear.
inline void insert(TrackedValue& whole, const TrackedValue& part, int shift) {
  whole.value |= part.value << shift;
  whole.undefined |= part.undefined << shift;
  if (part.undefined != 0) whole.origin = part.origin;
}

inline TrackedValue extract(const TrackedValue& whole, int shift, int bits) {
  return {whole.value >> shift & low_bits(bits), whole.undefined >> shift & low_bits(bits),
          whole.origin};
}

/// Ends the launch, for an operand or a state that the ISA rules out.
[[noreturn, gnu::noinline]] void misuse(const Instruction& op, const Warp& warp, int lane,
                                        const std::string& why);

/// Arranges that the mbarrier at `barrier` is told of `bytes` when the copies end that have that
/// address as their actor.
void schedule_signal(const Instruction& op, Warp& warp, int lane, uint32_t barrier, int64_t bytes);
/// For `st.async`.
void decode_store_to_peer(Decoder& decoder);
/// Both take the Agent that they are about.
void emit_commit(Decoder& decoder, Agent agent);
void emit_wait(Decoder& decoder, Agent agent, Arg groups_left);
/// For `cp.async.mbarrier.arrive`.
void decode_copy_arrival(Decoder& decoder);

}  // namespace kerncheck::ptx
