#include "ptx/decode/optimize.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "ptx/exec/lanewise.hpp"

namespace kerncheck::ptx {
namespace {

constexpr uint32_t kNowhere = std::numeric_limits<uint32_t>::max();
constexpr uint32_t kMaxFusedLength = 1024;

void do_nothing(const Instruction& /*op*/, Warp& /*warp*/, Mask /*mask*/) {}

void run_watched(const Instruction& op, Warp& warp, Mask mask) {
  warp.context->notify(&Observer::on_product_register, op, warp, mask);
  warp.context->kernel->watched_handlers[op.pc](op, warp, mask);
}

// By pc: whether a basic block starts there.
std::vector<bool> find_leaders(const DecodedKernel& kernel) {
  std::vector<bool> leaders(kernel.code.size() + 1);
  for (const Instruction& op : kernel.code) {
    if (op.flow == Flow::branch) leaders[op.target] = leaders[op.pc + 1] = true;
  }
  return leaders;
}

template <class Op, class Visit>
void for_each_read(Op& op, Visit&& visit) {
  if (op.guard.is_register()) visit(op.guard);
  for (auto& arg : std::span(op.in.data(), op.inputs)) {
    if (arg.is_register()) visit(arg);
  }
}

template <class Op, class Visit>
void for_each_write(Op& op, Visit&& visit) {
  for (auto& arg : std::span(op.out.data(), op.outputs)) {
    if (arg.is_register()) visit(arg);
  }
}

// Where a register is named first and last. It is *local* if that is all within one basic block,
// and every lane writes it there before any use.
struct Lifetime {
  uint32_t first = kNowhere, last = 0;
  bool is_local = false;
  bool is_compared = false;
};

std::vector<Lifetime> find_lifetimes(const DecodedKernel& kernel) {
  const std::vector<bool> leaders = find_leaders(kernel);
  std::vector<Lifetime> lifetimes(kernel.rows);
  uint32_t block_start = 0;
  for (const Instruction& op : kernel.code) {
    if (leaders[op.pc]) block_start = op.pc;
    const auto note = [&](Arg arg, bool sets_every_lane) {
      Lifetime& life = lifetimes[arg.shadow_row];
      if (life.first == kNowhere) life = {op.pc, op.pc, sets_every_lane};
      life.last = op.pc;
      life.is_local &= life.first >= block_start;
    };
    for_each_read(op, [&](Arg arg) {
      note(arg, false);
      lifetimes[arg.shadow_row].is_compared |= op.outputs > 0 && op.out[0].bits == 1;
    });
    for_each_write(op, [&](Arg arg) { note(arg, !op.guarded); });
  }
  for (const Fragment& fragment : kernel.fragments) {
    for (const Arg arg : fragment.registers) lifetimes[arg.shadow_row].is_local = false;
  }
  return lifetimes;
}

void mark_run(DecodedKernel& kernel, const std::vector<Lifetime>& lifetimes, uint32_t first,
              uint32_t end) {
  std::set<uint32_t> reads, written, writes;
  for (const Instruction& op : std::span(kernel.code).subspan(first, end - first)) {
    for_each_read(op, [&](Arg arg) {
      if (!written.contains(arg.shadow_row)) reads.insert(arg.shadow_row);
    });
    for_each_write(op, [&](Arg arg) {
      written.insert(arg.shadow_row);
      // Observers ask whether the operands of a comparison are defined.
      const Lifetime& life = lifetimes[arg.shadow_row];
      if (!life.is_local || life.last >= end || life.is_compared) writes.insert(arg.shadow_row);
    });
  }
  std::vector<uint32_t>& rows = kernel.fused_lists;
  kernel.code[first].fused = {end - first, static_cast<uint32_t>(rows.size()),
                              static_cast<uint16_t>(reads.size()),
                              static_cast<uint16_t>(writes.size())};
  rows.insert(rows.end(), reads.begin(), reads.end());
  rows.insert(rows.end(), writes.begin(), writes.end());
  for (uint32_t pc = first; pc < end; ++pc) {
    if (kernel.code[pc].run == do_nothing) continue;
    rows.push_back(pc - first);
    ++kernel.code[first].fused.steps;
  }
}

}  // namespace

void forward_copies(DecodedKernel& kernel) {
  std::vector<uint32_t> writers(kernel.rows);
  for (const Instruction& op : kernel.code)
    for_each_write(op, [&](Arg arg) { ++writers[arg.shadow_row]; });
  for (const Fragment& fragment : kernel.fragments) {
    for (const Arg arg : fragment.registers) writers[arg.shadow_row] += 2;
  }
  std::vector<std::optional<Arg>> sources(kernel.rows);
  for (const SpecialRegister& special : kernel.specials)
    sources[special.arg.shadow_row] = special.arg;
  for (Instruction& op : kernel.code) {
    if (!op.is_copy || writers[op.out[0].shadow_row] != 1) continue;
    const std::optional<Arg> source =
        op.in[0].is_register() ? sources[op.in[0].shadow_row] : op.in[0];
    if (!source) continue;
    sources[op.out[0].shadow_row] = source;
    op.run = do_nothing;
    op.propagate = propagate_copied;
  }
  const auto forward = [&](Arg& arg) {
    if (const std::optional<Arg>& source = sources[arg.shadow_row])
      arg = {source->row, arg.shadow_row, arg.bits, source->is_constant};
  };
  for (Instruction& op : kernel.code) {
    for_each_read(op, forward);
    for_each_write(op, forward);
  }
}

void watch_product_registers(DecodedKernel& kernel) {
  if (kernel.products.empty()) return;
  std::vector<bool> is_watched(kernel.rows);
  for (const WarpgroupProduct& product : kernel.products) {
    for (const uint32_t fragment : {product.sum, product.left}) {
      for (const Arg arg : kernel.fragments[fragment].registers) is_watched[arg.shadow_row] = true;
    }
  }
  const auto names_watched = [&](const Instruction& op) {
    bool any = false;
    const auto note = [&](Arg arg) { any |= is_watched[arg.shadow_row]; };
    for_each_read(op, note);
    for_each_write(op, note);
    return any;
  };
  for (bool grows = true; std::exchange(grows, false);) {
    for (const Instruction& op : kernel.code) {
      if (!(op.is_copy || op.regroups) || !names_watched(op)) continue;
      const auto watch = [&](Arg arg) {
        grows |= !is_watched[arg.shadow_row];
        is_watched[arg.shadow_row] = true;
      };
      for_each_read(op, watch);
      for_each_write(op, watch);
    }
  }
  kernel.watched_handlers.resize(kernel.code.size());
  for (Instruction& op : kernel.code) {
    if (names_watched(op) && op.run && op.flow != Flow::barrier)
      kernel.watched_handlers[op.pc] = std::exchange(op.run, run_watched);
  }
}

// Lanes of one warp may be in different basic blocks at once. So a row serves registers of one
// width only, in which each lane keeps to its own bytes.
void share_rows(DecodedKernel& kernel) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(kernel);
  std::vector<uint32_t> new_rows(kernel.rows, kNowhere);
  std::array<std::vector<uint32_t>, 2> free_rows;  // Narrow, and wide.
  kernel.value_rows = DecodedKernel::kFirstFreeRow;
  const auto place = [&](Arg& arg) {
    if (arg.is_constant) return;
    uint32_t& row = new_rows[arg.row];
    std::vector<uint32_t>& free = free_rows[arg.is_wide() ? 1 : 0];
    if (row == kNowhere && lifetimes[arg.row].is_local && !free.empty()) {
      row = free.back();
      free.pop_back();
    } else if (row == kNowhere) {
      row = kernel.value_rows;
      kernel.value_rows += arg.is_wide() ? 2 : 1;
    }
    arg.row = row;
  };
  for (Instruction& op : kernel.code) {
    for_each_read(op, place);
    for_each_write(op, place);
    const auto release = [&](Arg arg) {
      const Lifetime& life = lifetimes[arg.shadow_row];
      uint32_t& row = new_rows[arg.shadow_row];  // A forwarded copy has none.
      if (life.is_local && life.last == op.pc && row != kNowhere)
        free_rows[arg.is_wide() ? 1 : 0].push_back(std::exchange(row, kNowhere));
    };
    for_each_read(op, release);
    for_each_write(op, release);
  }
  for (SpecialRegister& special : kernel.specials) place(special.arg);
  for (Fragment& fragment : kernel.fragments) std::ranges::for_each(fragment.registers, place);
}

// An instruction may have a second pattern, for a payload's store, in the place after its first.
void number_patterns(DecodedKernel& kernel) {
  std::map<uint32_t, size_t> numbers;  // By address register.
  for (Instruction& op : kernel.code) {
    if (op.flow == Flow::compute || op.inputs == 0) continue;
    const size_t number = numbers.try_emplace(op.in[0].shadow_row, numbers.size()).first->second;
    op.pattern = static_cast<uint8_t>(2 * number % Instruction::kPatterns);
  }
}

void fuse_runs(DecodedKernel& kernel) {
  const std::vector<bool> leaders = find_leaders(kernel);
  const std::vector<Lifetime> lifetimes = find_lifetimes(kernel);
  const auto fuses = [&](uint32_t pc) {
    const Instruction& op = kernel.code[pc];
    return op.flow == Flow::compute && !op.guarded && !op.reads_clock;
  };
  for (uint32_t first = 0, end = 1; first < kernel.code.size(); first = end++) {
    if (!fuses(first)) continue;
    while (fuses(end) && !leaders[end] && end - first < kMaxFusedLength) ++end;
    mark_run(kernel, lifetimes, first, end);
  }
}

}  // namespace kerncheck::ptx
