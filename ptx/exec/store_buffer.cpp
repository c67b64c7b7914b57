#include "ptx/exec/store_buffer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {
namespace {

constexpr size_t kMaxHeld = 1024;
constexpr uint64_t kWidestHeld = 8;

}  // namespace

StoreBuffer::StoreBuffer(const DecodedKernel& kernel)
    : kernel_(&kernel), reads_(kernel.code.size()), may_lag_(kernel.code.size()) {
  const std::vector<bool> is_used = kernel.results_used();
  for (const Instruction& op : kernel.code) {
    if (!op.order.strong || (op.space != Space::global && op.space != Space::generic)) continue;
    reads_[op.pc] = is_used[op.pc];
    // A vector goes at once, since code relies on its elements arriving together.
    may_lag_[op.pc] = op.order.is_atomic ? !is_used[op.pc] : op.outputs == 0 && op.inputs == 2;
  }
  has_both_ = std::ranges::count(reads_, true) > 0 && std::ranges::count(may_lag_, true) > 0;
}

void StoreBuffer::reset(bool allowed) {
  is_on_ = allowed && has_both_;
  held_.clear();
  overtaken_.clear();
  passed_ = passer_ = nullptr;
}

void StoreBuffer::Store::apply() const {
  uint64_t value = 0;
  std::memcpy(&value, memory->data() + offset, bytes);
  value = change(value);
  std::memcpy(memory->data() + offset, &value, bytes);
  if (!instruction->order.is_atomic) memory->define(offset, bytes);
}

StoreBuffer::Stores::iterator StoreBuffer::drain(Stores::iterator held) {
  held->second.apply();
  return held_.erase(held);
}

void StoreBuffer::before(const Access& access) {
  const Instruction& op = access.instruction;
  const bool stays_in_block =
      op.order.block_only || (op.order.cluster_only && !access.warp.context->has_clusters());
  if (op.order.releases && !stays_in_block) drain_block(*access.warp.block);
  if (held_.empty() || !access.region || access.region->space != Space::global) return;
  for_each_lane(access.lanes, [&](int lane) {
    const uint64_t address = access.address(lane);
    auto held = held_.upper_bound(address - kWidestHeld);
    while (held != held_.end() && held->first < address + access.bytes) {
      const Store& store = held->second;
      const bool is_foreign = store.block != access.warp.block->number;
      const bool both_update = may_lag_[op.pc] && op.order.is_atomic &&
                               store.instruction->order.is_atomic && store.bytes == access.bytes;
      if (held->first + store.bytes <= address || (is_foreign && both_update)) {
        ++held;
      } else if (is_foreign && reads_[op.pc]) {
        overtaken_.push_back(held++->first);
        passed_ = store.instruction;
        passer_ = &op;
      } else {
        held = drain(held);
      }
    }
  });
}

void StoreBuffer::after() {
  for (const uint64_t address : overtaken_) {
    if (const auto held = held_.find(address); held != held_.end()) drain(held);
  }
  overtaken_.clear();
}

bool StoreBuffer::takes(const Access& access) const {
  const Instruction& op = access.instruction;
  if (!is_on_ || !may_lag_[op.pc] || access.region->space != Space::global) return false;
  // Undefined values go the usual way, which keeps track of them.
  Mask plain = access.inside & ~access.racy_lanes();
  for (size_t i = 1; i < op.inputs; ++i) plain &= ~access.warp.regs.undefined(op.in[i]);
  const TrackedBytes& memory = *access.region->memory;
  if (op.order.is_atomic && memory.mask()) {
    for_each_lane(plain, [&](int lane) {
      if (!memory.is_defined(access.offset(lane), access.bytes)) plain &= ~kLaneBits[lane];
    });
  }
  return plain == access.lanes;
}

void StoreBuffer::hold(const Access& access, int lane, Change change) {
  Store store{access.region->memory, access.offset(lane),       access.bytes,
              &access.instruction,   access.warp.block->number, std::move(change)};
  if (const auto same = held_.find(access.address(lane)); same != held_.end()) {
    // Atomics of two blocks may take effect in either order.
    if (same->second.block != store.block) return store.apply();
    drain(same);
  }
  if (held_.size() == kMaxHeld) drain(held_.begin());
  held_.emplace(access.address(lane), std::move(store));
}

void StoreBuffer::drain_block(const Block& block) {
  for (auto held = held_.begin(); held != held_.end();)
    held = held->second.block == block.number ? drain(held) : std::next(held);
}

void StoreBuffer::drain_all() {
  while (!held_.empty()) drain(held_.begin());
}

std::string StoreBuffer::hint() const {
  if (!passed_) return "";
  return fmt::format(
      "the read at {} did not yet see another block's write at {}; put __threadfence() between "
      "that write and whatever announces it",
      kernel_->sites[passer_->pc].short_name(), kernel_->sites[passed_->pc].short_name());
}

}  // namespace kerncheck::ptx
