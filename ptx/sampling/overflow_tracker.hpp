#pragma once

// How an overflow is traced to the address that it spoils.
//
// Wrapping is no fault in itself: hashes rely on it, and an offset between 2^31 and 2^32 is right
// if it is used as unsigned. So the tracker only repeats index arithmetic with unbounded integers,
// and keeps the exact value of each register that differs from it. Masking, or any other
// instruction, ends that. An overflow matters once such a register is an address, and the exact
// address lies in a tensor.

#include <map>
#include <optional>
#include <unordered_map>

#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

/// Finds 32-bit index arithmetic that overflowed, and stops a launch whose access it sends to the
/// wrong element. It is slow, and so serves only the few blocks of a giant case.
class OverflowTracker : public Observer {
 public:
  /// Makes the kernel's instructions report to the tracker that is watching the launch.
  static void instrument(DecodedKernel& kernel, std::vector<Handler>& usual);

  /// `usual` is what `instrument` gave.
  OverflowTracker(const DecodedKernel& kernel, std::vector<Handler> usual);

  void on_launch(const LaunchContext& context) override;
  void on_block_start(const Block& block) override;

  /// Says which overflow most likely spoilt the latest launch. Empty if none is suspected.
  [[nodiscard]] std::string describe() const;
  /// The place of an overflow that changed the outcome of a comparison, such as a bounds check.
  [[nodiscard]] std::optional<Site> changed_comparison() const;

 private:
  using Wide = __int128_t;

  /// The first instruction whose result did not fit, with its exact operands and result.
  struct Overflow {
    uint32_t pc = 0;
    int64_t left = 0, right = 0;
    Wide result = 0;
  };
  struct Value {
    Wide exact = 0;
    bool differs = false;  ///< From what the register holds, taken as signed.
    /// The kernel may mean the register's own value, as when it takes a field of a word.
    bool is_doubtful = false;
    Overflow overflow;
  };
  /// How much speaks for an overflow as the cause of a defect, least first.
  enum class Evidence : uint8_t { none, happened, changed_comparison, changed_address };
  /// By shadow row.
  using Tracked = std::unordered_map<uint32_t, Lanes<Value>>;

  static void run_tracked(const Instruction& op, Warp& warp, Mask mask);
  void compute(const Instruction& op, Warp& warp, Mask mask);
  static std::optional<Wide> exact_result(const Instruction& op, const std::array<Value, 3>& in);
  void compare(const Instruction& op, const Warp& warp, int lane, const std::array<Value, 3>& in);
  void check_addresses(const Instruction& op, const Warp& warp, Mask mask);
  void suspect(const Overflow& overflow, Evidence evidence);

  const DecodedKernel& kernel_;
  std::vector<Handler> usual_;    // By pc.
  std::vector<bool> is_tracked_;  // By shadow row: only index arithmetic writes the register.
  std::map<const Warp*, Tracked> warps_;
  Overflow suspect_;
  Evidence evidence_ = Evidence::none;
  bool was_unsigned_ = false;  // The suspect wrapped round to the start of its tensor.
  std::optional<uint32_t> changed_comparison_;
};

}  // namespace kerncheck::ptx
