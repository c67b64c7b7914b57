// Reports registers of a `wgmma` that are used before its wait, or with no fence before its start.
//
// PTX has unlimited registers, and compilers copy values between them freely, since ptxas merges
// the copies again. So a `mov` uses nothing, and gives its result the state of its source.

#include <fmt/core.h>

#include <algorithm>

#include "ptx/checkers/checkers.hpp"

namespace kerncheck::ptx {
namespace {

// What has lately been done with one register of a warp.
struct RegisterState {
  uint32_t product = kNoPc;  // The latest that named it.
  uint32_t product_time = 0;
  bool is_sum = false;
  uint32_t use = kNoPc;  // The latest other instruction that named it.
  uint32_t fences_before_use = 0;
};

struct WarpState {
  std::vector<RegisterState> registers;  // By shadow row.
  uint32_t ended_until = 0;
  uint32_t fences = 0, fences_before_batch = 0;
  bool is_batch_fenced = false;

  [[nodiscard]] bool is_in_flight(const RegisterState& state) const {
    return state.product_time > ended_until;
  }
};

// `wording` takes the line of the product, and then the other line.
[[noreturn]] void report_register(const Warp& warp, uint32_t product, uint32_t other,
                                  std::string_view wording, const char* hint) {
  const std::vector<Site>& sites = warp.context->kernel->sites;
  throw StopLaunch{{.kind = kinds::kAsyncHazard,
                    .summary = fmt::format(fmt::runtime(wording), sites[product].short_name(),
                                           sites[other].short_name()),
                    .site = warp.site(product, 0),
                    .hint = hint,
                    .other = product == other ? Site{} : warp.site(other, 0)}};
}

[[noreturn]] void report_in_flight(const Warp& warp, const RegisterState& state, uint32_t pc) {
  report_register(
      warp, state.product, pc,
      state.is_sum ? "the accumulator of the wgmma at {} is used at {} before its wait"
                   : "a register that the wgmma at {} reads is overwritten at {} before its wait",
      "put wgmma.commit_group, and a wgmma.wait_group that covers it, between the two");
}

class ProductChecker : public Observer {
 public:
  void on_block_start(const Block& block) override {
    if (block.warps[0].context->kernel->products.empty()) return;
    if (block.slot >= warps_.size()) warps_.resize(block.slot + 1);
    warps_[block.slot].assign(block.warps.size(),
                              {std::vector<RegisterState>(block.warps[0].context->kernel->rows)});
  }

  void on_fence(const Warp& warp, Mask /*lanes*/, Fence fence) override {
    if (fence == Fence::products && !warps_.empty()) ++state_of(warp).fences;
  }

  void on_wait(const Warp& warp, const CompletedCopies& copies) override {
    if (is_products(copies.actor) && !warps_.empty())
      state_of(warp).ended_until = std::max(state_of(warp).ended_until, copies.time);
  }

  void on_product_register(const Instruction& op, const Warp& warp, Mask /*lanes*/) override {
    WarpState& own = state_of(warp);
    if (op.is_copy || op.regroups) {
      for (size_t i = 0; i < op.outputs; ++i) copy(op, warp, own, op.out[i]);
      return;
    }
    const auto use = [&](Arg arg, bool writes) {
      if (arg.shadow_row < DecodedKernel::kFirstFreeRow) return;
      RegisterState& state = own.registers[arg.shadow_row];
      if (own.is_in_flight(state) && (writes || state.is_sum)) report_in_flight(warp, state, op.pc);
      state.use = op.pc;
      state.fences_before_use = own.fences;
    };
    for (size_t i = 0; i < op.inputs; ++i) use(op.in[i], false);
    for (size_t i = 0; i < op.outputs; ++i) use(op.out[i], true);
  }

  void on_product(const Instruction& op, const Warp& warp) override {
    const DecodedKernel& kernel = *warp.context->kernel;
    WarpState& own = state_of(warp);
    if (own.fences == 0)
      report_register(warp, op.pc, op.pc, "no wgmma.fence comes before the first wgmma, at {}",
                      kFenceHint);
    if (!warp.has_open_products) own.is_batch_fenced = own.fences != own.fences_before_batch;
    own.fences_before_batch = own.fences;
    const WarpgroupProduct& product = kernel.products[op.offset];
    for (const uint32_t fragment : {product.left, product.sum}) {
      const bool is_sum = fragment == product.sum;
      for (const Arg arg : kernel.fragments[fragment].registers) {
        if (!arg.is_register()) continue;
        RegisterState& state = own.registers[arg.shadow_row];
        if (own.is_in_flight(state) && state.is_sum != is_sum) report_in_flight(warp, state, op.pc);
        // Compilers move arithmetic past the fence that opens a batch, and ptxas puts that right.
        if (state.use != kNoPc && state.fences_before_use == own.fences &&
            !(own.is_batch_fenced && kernel.code[state.use].flow == Flow::compute)) {
          report_register(warp, op.pc, state.use,
                          "the wgmma at {} takes a register that is used at {}, with no "
                          "wgmma.fence between them",
                          kFenceHint);
        }
        state = {op.pc, warp.product_time, is_sum};
      }
    }
  }

 private:
  static constexpr const char* kFenceHint =
      "put wgmma.fence after the last use of its registers, and before the wgmma";

  WarpState& state_of(const Warp& warp) { return warps_[warp.block->slot][warp.index]; }

  static void copy(const Instruction& op, const Warp& warp, WarpState& own, Arg result) {
    if (result.shadow_row < DecodedKernel::kFirstFreeRow) return;
    const Arg source = *std::ranges::max_element(
        op.in.begin(), op.in.begin() + op.inputs, {},
        [&](Arg arg) { return own.registers[arg.shadow_row].product_time; });
    const RegisterState from = own.registers[source.shadow_row];
    RegisterState& to = own.registers[result.shadow_row];
    // A register that only holds a copy of an operand is free to change.
    const bool is_same_value = own.is_in_flight(from) && from.is_sum == to.is_sum;
    if (own.is_in_flight(to) && !is_same_value && names(warp, to, result))
      report_in_flight(warp, to, op.pc);
    if (from.use != kNoPc) {
      to.use = from.use;
      to.fences_before_use = from.fences_before_use;
    }
    if (!from.is_sum && is_same_value) return;
    to.product = from.product;
    to.product_time = from.is_sum ? from.product_time : 0;
    to.is_sum = from.is_sum;
  }

  // Whether the product in `state` names this very register.
  static bool names(const Warp& warp, const RegisterState& state, Arg arg) {
    const DecodedKernel& kernel = *warp.context->kernel;
    const WarpgroupProduct& product = kernel.products[kernel.code[state.product].offset];
    const std::vector<Arg>& registers =
        kernel.fragments[state.is_sum ? product.sum : product.left].registers;
    return std::ranges::find(registers, arg.shadow_row, &Arg::shadow_row) != registers.end();
  }

  std::vector<std::vector<WarpState>> warps_;  // By block slot.
};

}  // namespace

std::unique_ptr<Observer> make_product_checker(const CheckerInputs& /*inputs*/) {
  return std::make_unique<ProductChecker>();
}

}  // namespace kerncheck::ptx
