#include "ptx/sampling/overflow_tracker.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kerncheck::ptx {
namespace {

using TrackedOp = IndexArithmetic::Op;

// No offset into a tensor is this large, so such a value is a hash or the like.
constexpr __int128_t kLargestOffset = __int128_t{1} << 41;
// An operand below this may be a large unsigned number, and no negative one.
constexpr int64_t kLeastPlainlyNegative = -(1 << 24);

OverflowTracker*& watching_tracker() {
  thread_local OverflowTracker* tracker = nullptr;
  return tracker;
}

__int128_t held_value(const Warp& warp, Arg arg, int lane, bool is_unsigned) {
  const uint64_t bits = warp.regs.get(arg, lane);
  if (is_unsigned) return bits & low_bits(arg.bits);
  return arg.is_wide() ? static_cast<int64_t>(bits) : static_cast<int32_t>(bits);
}

bool is_index_arithmetic(const Instruction& op) {
  return op.arithmetic.op != TrackedOp::none && op.in[0].bits >= 32;
}

bool accesses_memory(const Instruction& op) {
  return op.flow == Flow::effect && op.space != Space::param && op.inputs > 0;
}

bool is_modest(__int128_t value, __int128_t limit) { return -limit < value && value < limit; }

}  // namespace

void OverflowTracker::instrument(DecodedKernel& kernel, std::vector<Handler>& usual) {
  for (Instruction& op : kernel.code) {
    usual.push_back(op.run);
    if (is_index_arithmetic(op) || accesses_memory(op)) op.run = run_tracked;
  }
}

OverflowTracker::OverflowTracker(const DecodedKernel& kernel, std::vector<Handler> usual)
    : kernel_(kernel), usual_(std::move(usual)), is_tracked_(kernel.rows, true) {
  for (const Instruction& op : kernel.code) {
    if (is_index_arithmetic(op) && op.arithmetic.op != TrackedOp::order) continue;
    for (size_t i = 0; i < op.outputs; ++i) is_tracked_[op.out[i].shadow_row] = false;
  }
  for (const Fragment& fragment : kernel.fragments) {
    for (const Arg arg : fragment.registers) is_tracked_[arg.shadow_row] = false;
  }
}

void OverflowTracker::on_launch(const LaunchContext& /*context*/) {
  watching_tracker() = this;
  warps_.clear();
  evidence_ = Evidence::none;
  changed_comparison_.reset();
  was_unsigned_ = false;
}

void OverflowTracker::on_block_start(const Block& block) {
  for (const Warp& warp : block.warps) warps_.erase(&warp);
}

void OverflowTracker::run_tracked(const Instruction& op, Warp& warp, Mask mask) {
  OverflowTracker& tracker = *watching_tracker();
  if (op.flow == Flow::compute) return tracker.compute(op, warp, mask);
  tracker.check_addresses(op, warp, mask);
  tracker.usual_[op.pc](op, warp, mask);
}

void OverflowTracker::suspect(const Overflow& overflow, Evidence evidence) {
  if (evidence <= evidence_) return;
  suspect_ = overflow;
  evidence_ = evidence;
}

// Nothing where the result is not to be followed.
std::optional<__int128_t> OverflowTracker::exact_result(const Instruction& op,
                                                        const std::array<Value, 3>& in) {
  const Wide a = in[0].exact, b = in[1].exact;
  const bool is_wide = op.in[0].is_wide(),
             any_differs = in[0].differs || in[1].differs || in[2].differs;
  // Compilers extend the sign of a word by shifting it up by 32 bits, and then down again.
  const bool extends_sign = op.arithmetic.op == TrackedOp::shift_left && b == 32;
  if (is_wide && !any_differs && !extends_sign && op.arithmetic.op != TrackedOp::resize)
    return std::nullopt;
  Wide product = 0;
  switch (op.arithmetic.op) {
    case TrackedOp::add:
      return a + b;
    case TrackedOp::subtract:
      return a - b;
    case TrackedOp::multiply:
    case TrackedOp::multiply_add:
      if (__builtin_mul_overflow(a, b, &product) || !is_modest(product, Wide{1} << 80))
        return std::nullopt;
      return product + in[2].exact;
    case TrackedOp::divide:
      return b > 0 && any_differs ? std::optional(a / b) : std::nullopt;
    case TrackedOp::remainder:
      return b > 0 && any_differs ? std::optional(a % b) : std::nullopt;
    case TrackedOp::shift_left:
      return b >= 0 && b <= 32 ? std::optional(a * (Wide{1} << b)) : std::nullopt;
    case TrackedOp::shift_right:
      return in[0].differs && b >= 0 && b <= 32 ? std::optional(a >> b) : std::nullopt;
    case TrackedOp::bit_or:
      return any_differs ? std::optional(a | b) : std::nullopt;
    case TrackedOp::resize:
      return a;
    default:
      return std::nullopt;
  }
}

void OverflowTracker::compare(const Instruction& op, const Warp& warp, int lane,
                              const std::array<Value, 3>& in) {
  const Value& cause = in[0].differs ? in[0] : in[1];
  if (!cause.differs || in[0].is_doubtful || in[1].is_doubtful ||
      !is_modest(cause.exact, kLargestOffset))
    return;
  const auto held = [&](size_t i) {
    return held_value(warp, op.in[i], lane, op.arithmetic.is_unsigned);
  };
  if ((in[0].exact <=> in[1].exact) == (held(0) <=> held(1))) return;
  suspect(cause.overflow, Evidence::changed_comparison);
  if (!changed_comparison_) changed_comparison_ = cause.overflow.pc;
}

void OverflowTracker::compute(const Instruction& op, Warp& warp, Mask mask) {
  const auto [kind, is_unsigned] = op.arithmetic;
  Tracked& tracked = warps_[&warp];
  std::array<const Lanes<Value>*, 3> known{};
  for (size_t i = 0; i < op.inputs; ++i) {
    if (const auto entry = tracked.find(op.in[i].shadow_row); entry != tracked.end())
      known[i] = &entry->second;
  }
  // A result may share its row with an operand, so the operands are read first.
  Lanes<Value> results;
  Mask followed = 0;
  for_each_lane(mask, [&](int lane) {
    std::array<Value, 3> in;
    for (size_t i = 0; i < op.inputs; ++i) {
      if (known[i] && (*known[i])[lane].differs) {
        in[i] = (*known[i])[lane];
      } else {
        in[i].exact = held_value(warp, op.in[i], lane, is_unsigned);
        in[i].is_doubtful = in[i].exact < kLeastPlainlyNegative && !op.in[i].is_wide();
      }
    }
    if (kind == TrackedOp::order) return compare(op, warp, lane, in);
    Value& result = results[lane];
    if (kind == TrackedOp::select) {
      result = in[(in[2].exact & 1) != 0 ? 0 : 1];
      followed |= result.differs ? kLaneBits[lane] : 0;
      return;
    }
    const std::optional<Wide> exact = exact_result(op, in);
    if (!exact || !is_modest(*exact, Wide{1} << 80)) return;
    const auto* const earlier = std::ranges::find(in, true, &Value::differs);
    const bool is_first = earlier == in.end();
    const bool takes_field = kind == TrackedOp::shift_right || (is_first && op.in[0].is_wide());
    result = {*exact, true, takes_field || std::ranges::any_of(in, &Value::is_doubtful),
              is_first ? Overflow{op.pc, static_cast<int64_t>(in[0].exact),
                                  static_cast<int64_t>(in[1].exact), *exact}
                       : earlier->overflow};
    followed |= kLaneBits[lane];
  });
  usual_[op.pc](op, warp, mask);

  const Arg out = op.out[0];
  if (!is_tracked_[out.shadow_row] || out.bits < 32) return;
  for_each_lane(followed, [&](int lane) {
    if (results[lane].exact == held_value(warp, out, lane, false)) followed &= ~kLaneBits[lane];
  });
  if (followed == 0 && !tracked.contains(out.shadow_row)) return;
  Lanes<Value>& kept = tracked[out.shadow_row];
  for_each_lane(mask, [&](int lane) {
    const Value& value = kept[lane] = (followed & kLaneBits[lane]) != 0 ? results[lane] : Value{};
    if (value.differs && !value.is_doubtful && value.exact > 0 && value.exact < kLargestOffset)
      suspect(value.overflow, Evidence::happened);
  });
}

void OverflowTracker::check_addresses(const Instruction& op, const Warp& warp, Mask mask) {
  const Tracked& tracked = warps_[&warp];
  const Device& device = warp.context->memory.device();
  // A copy has its global address second.
  for (size_t i = 0; i < std::min<size_t>(op.inputs, 2); ++i) {
    const auto entry = tracked.find(op.in[i].shadow_row);
    if (entry == tracked.end() || !op.in[i].is_wide()) continue;
    for_each_lane(mask, [&](int lane) {
      const Value& address = entry->second[lane];
      if (!address.differs || !is_modest(address.exact, Wide{1} << 63)) return;
      const uint64_t meant = static_cast<uint64_t>(address.exact) + op.offset,
                     used = warp.regs.get(op.in[i], lane) + op.offset;
      const Allocation* allocation = device.find(meant);
      if (!allocation || allocation->region.storage_offset(meant) < 0) return;
      suspect(address.overflow, Evidence::changed_address);
      const Region& region = allocation->region;
      // A store's second input is its value.
      const bool is_value = i == 1 && op.space != Space::shared &&
                            device.find(warp.regs.get(op.in[0], lane)) != nullptr;
      if (is_value || address.is_doubtful || region.storage_offset(used) < 0) return;
      suspect_ = address.overflow;
      was_unsigned_ = used >= region.address && meant - used >= uint64_t{1} << 32 &&
                      used - region.address < uint64_t{1} << 30;
      throw StopLaunch{{kinds::kWrongValue,
                        fmt::format("an access to {2} {0} of {3} goes to {2} {1}",
                                    (meant - region.address) / region.element_bytes,
                                    (used - region.address) / region.element_bytes,
                                    region.element_bytes == 1 ? "byte" : "element", region.name),
                        warp.site(op.pc, lane), region.buffer ? region.name : ""}};
    });
  }
}

std::optional<Site> OverflowTracker::changed_comparison() const {
  return changed_comparison_ ? std::optional(kernel_.sites[*changed_comparison_]) : std::nullopt;
}

std::string OverflowTracker::describe() const {
  if (evidence_ == Evidence::none) return "";
  const auto& [pc, left, right, result] = suspect_;
  const Instruction& op = kernel_.code[pc];
  const std::string place = kernel_.sites[pc].short_name();
  const auto sentence = [&](const char* what, const std::string& formula) {
    return fmt::format(
        "the {} at {} overflows 32 bits: {} is {}{}", what, place, formula, result,
        was_unsigned_ && result < Wide{1} << 32 ? ", and what is added takes it past 2^32" : "");
  };
  if (op.in[0].is_wide())
    return fmt::format("the conversion at {} cuts {} to 32 bits", place, left);
  switch (op.arithmetic.op) {
    case TrackedOp::add:
      return sentence("addition", fmt::format("{} + {}", left, right));
    case TrackedOp::subtract:
      return sentence("subtraction", fmt::format("{} - {}", left, right));
    case TrackedOp::shift_left:
      return sentence("multiplication", fmt::format("{} * {}", left, int64_t{1} << right));
    case TrackedOp::multiply_add:
      return sentence("multiplication",
                      fmt::format("{} * {} + {}", left, right, result - Wide{left} * right));
    default:
      return sentence("multiplication", fmt::format("{} * {}", left, right));
  }
}

}  // namespace kerncheck::ptx
