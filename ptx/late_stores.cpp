#include "ptx/late_stores.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ptx/machine.hpp"

namespace kerncheck::ptx {
namespace {

constexpr size_t kMaxHeld = 1024;
constexpr uint64_t kWidestHeld = 8;

}  // namespace

LateStores::LateStores(const Program& program)
    : program_(&program), reads_(program.code.size()), may_lag_(program.code.size()) {
  const std::vector<bool> is_used = program.results_used();
  for (const Instruction& op : program.code) {
    if (!op.order.strong || (op.space != Space::global && op.space != Space::generic)) continue;
    reads_[op.pc] = is_used[op.pc];
    // A vector goes at once, since code relies on its elements arriving together.
    may_lag_[op.pc] = op.order.is_atomic ? !is_used[op.pc] : op.outputs == 0 && op.inputs == 2;
  }
  has_both_ = std::ranges::count(reads_, true) > 0 && std::ranges::count(may_lag_, true) > 0;
}

void LateStores::reset(bool allowed) {
  is_on_ = allowed && has_both_;
  held_.clear();
  overtaken_.clear();
  passed_ = passer_ = nullptr;
}

void LateStores::Store::apply() const {
  uint64_t value = 0;
  std::memcpy(&value, &arena->data[offset], bytes);
  value = change(value);
  std::memcpy(&arena->data[offset], &value, bytes);
  for (int byte = 0; byte < bytes && !instruction->order.is_atomic; ++byte)
    arena->set_undefined_bits(offset + byte, 0, {});
}

LateStores::Stores::iterator LateStores::land(Stores::iterator held) {
  held->second.apply();
  return held_.erase(held);
}

void LateStores::before(const Access& access) {
  const Instruction& op = access.instruction;
  if (op.order.releases && !op.order.block_only) land_all_of(*access.warp.block);
  if (held_.empty() || !access.region || access.region->space != Space::global) return;
  for_each_lane(access.lanes, [&](int lane) {
    const uint64_t address = access.addresses[lane];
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
        held = land(held);
      }
    }
  });
}

void LateStores::after() {
  for (const uint64_t address : overtaken_) {
    if (const auto held = held_.find(address); held != held_.end()) land(held);
  }
  overtaken_.clear();
}

bool LateStores::takes(const Access& access) const {
  const Instruction& op = access.instruction;
  if (!is_on_ || !may_lag_[op.pc] || access.region->space != Space::global) return false;
  // Undefined values go the usual way, which keeps track of them.
  Mask plain = access.inside & ~access.tainted();
  for (size_t i = 1; i < op.inputs; ++i) plain &= ~access.warp.regs.undefined(op.in[i]);
  const std::vector<uint8_t>& undefined = access.region->arena.undefined;
  if (op.order.is_atomic && !undefined.empty()) {
    plain &= lanes_where([&](int lane) {
      return std::count(&undefined[access.offsets[lane]],
                        &undefined[access.offsets[lane] + access.bytes], 0) == access.bytes;
    });
  }
  return plain == access.lanes;
}

void LateStores::hold(const Access& access, int lane, Change change) {
  Store store{&access.region->arena, access.offsets[lane],      access.bytes,
              &access.instruction,   access.warp.block->number, std::move(change)};
  if (const auto same = held_.find(access.addresses[lane]); same != held_.end()) {
    // Atomics of two blocks may take effect in either order.
    if (same->second.block != store.block) return store.apply();
    land(same);
  }
  if (held_.size() == kMaxHeld) land(held_.begin());
  held_.emplace(access.addresses[lane], std::move(store));
}

void LateStores::land_all_of(const Block& block) {
  for (auto held = held_.begin(); held != held_.end();)
    held = held->second.block == block.number ? land(held) : std::next(held);
}

void LateStores::land_all() {
  while (!held_.empty()) land(held_.begin());
}

std::string LateStores::hint() const {
  if (!passed_) return "";
  return fmt::format(
      "the read at {} did not yet see another block's write at {}; put __threadfence() between "
      "that write and whatever announces it",
      program_->sites[passer_->pc].short_name(), program_->sites[passed_->pc].short_name());
}

}  // namespace kerncheck::ptx
