#pragma once

#include <functional>

#include "ptx/instructions/atomic.hpp"
#include "ptx/instructions/payload.hpp"

namespace kerncheck::ptx {

/// A copy's inputs. An address takes two: its register, and its offset as a constant. Through a
/// tensor map, the global address is that of the map, and the size is the position of the
/// coordinates in DecodedKernel::fragments.
enum CopyInput : uint8_t {
  kTo = 0,
  kFrom = 2,
  kSize = 4,
  kBarrier = 5,
  kRanks = 7,
  kReduction = 8
};

/// Takes the next operand as two such inputs.
void take_address(Decoder& decoder, std::vector<Arg>& inputs);
AccessRequest request_for(const Instruction& op, const Warp& warp, Mask mask, CopyInput input,
                          Space space, int bytes);
/// Ends the launch unless a copy's destination and its mbarrier lie in the same block.
void require_one_block(const Instruction& op, const Warp& warp, int lane, uint64_t destination,
                       uint64_t barrier);

/// One thread's bulk copy to one destination. It is told of its bytes in pieces of 16, and moves
/// them 32 pieces at a time.
class BulkCopy {
 public:
  /// `barrier` is the address of the mbarrier that it signals, or 0 if it joins a group.
  BulkCopy(const Instruction& instruction, Warp& by, int lane, uint64_t source,
           uint64_t destination, uint32_t barrier);

  /// Only the first `bytes` of the piece exist in global memory. Shared memory gets `filler` in
  /// place of the others.
  void add(uint64_t source, uint64_t destination, int bytes = Payload::kBytes);
  /// Moves what is left, and returns the size of all the pieces.
  int64_t finish();

  const Instruction& op;
  Warp& warp;
  const int issuer;
  const uint64_t from, to;  ///< The instruction's addresses.
  Type element;             ///< For a reduction.
  uint16_t filler = 0;
  bool rounds_to_tf32 = false;

 private:
  template <class Move>
  void for_each_size(AccessRequest& request, Move&& move);
  void move_pieces();
  void reduce(Mask lanes, const Payload& payload);

  AccessRequest loads_, stores_;
  Lanes<int> sizes_{};
  int count_ = 0;
  int64_t total_ = 0;
};

/// Runs a bulk copy for each lane, and under multicast for each block that it goes to. `list` must
/// add the pieces.
void run_bulk_copies(const Instruction& op, Warp& warp, Mask mask,
                     const std::function<void(BulkCopy&)>& list);

/// For `cp.async.bulk` and `cp.reduce.async.bulk`, with or without a tensor map.
void decode_bulk_copy(Decoder& decoder);
/// The handler of those with one.
void copy_box(const Instruction& op, Warp& warp, Mask mask);

}  // namespace kerncheck::ptx
