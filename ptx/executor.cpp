#include "ptx/executor.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/error.hpp"

namespace kerncheck::ptx {
namespace {

constexpr size_t kMaxResidentWarps = 2048;
constexpr uint64_t kIdleSteps = 16;

bool has_ended(const Block& block) {
  return std::ranges::all_of(block.warps, [](const Warp& warp) { return warp.live == 0; });
}

// When a warp is halted the others still get a turn, in which they may do what explains it.
bool take_turn(Warp& warp, int loops) {
  try {
    return run_warp(warp, loops);
  } catch (const Halt&) {
    for (Warp& other : warp.block->warps) {
      try {
        if (&other != &warp && other.live != 0) run_warp(other);
      } catch (const Halt&) {
        continue;
      } catch (const Unsupported&) {
        continue;
      }
    }
    throw;
  }
}

}  // namespace

Executor::Executor(const Program& program)
    : machine_{.program = &program,
               .constants = program.constants,
               .late_stores = LateStores(program),
               .reached = std::vector<uint8_t>(program.code.size())},
      polls_(std::ranges::any_of(program.code, &Instruction::polls)) {}

void Executor::prepare(const Launch& launch) {
  machine_.launch = &launch;
  machine_.steps = 0;
  machine_.time = 0;
  machine_.schedule = Schedule(launch.schedule);
  machine_.late_stores.reset(machine_.schedule.holds_stores());
  machine_.memory.reset(*machine_.program, launch);
  for (const auto& [arg, offset, bytes] : machine_.program->parameter_reads) {
    uint64_t value = 0;
    std::memcpy(&value, &machine_.memory.parameters()[offset], bytes);
    Row* row = &machine_.constants[arg.row];
    if (arg.is_wide()) {
      std::fill_n(reinterpret_cast<uint64_t*>(row), kWarpSize, value);
    } else {
      row->lanes.fill(static_cast<uint32_t>(value));
    }
  }
  resident_ = 0;
}

void Executor::start_block(int64_t number) {
  if (resident_ == blocks_.size()) {
    blocks_.push_back(std::make_unique<Block>(Block{.slot = blocks_.size()}));
  }
  Block& block = *blocks_[resident_++];
  // Blocks that wait for earlier ones rely on those having started, as they have on any GPU.
  const bool backwards = machine_.schedule.reverses_blocks() && !polls_;
  block.number = backwards ? volume(machine_.launch->grid) - 1 - number : number;
  block.signals.clear();
  block.idle_rounds = 0;

  block.arrived = {};
  block.shared.reset_undefined(machine_.program->shared_bytes + machine_.launch->dynamic_shared);
  const auto threads = static_cast<int>(volume(machine_.launch->block));
  block.warps.resize((threads + kWarpSize - 1) / kWarpSize);
  for (int index = 0; Warp & warp : block.warps) {
    warp.machine = &machine_;
    warp.block = &block;
    warp.launched = warp.live = static_cast<Mask>(low_bits(threads - index * kWarpSize));
    warp.index = index++;
    warp.started = false;
    warp.waits_at = nullptr;
    warp.strands.assign(1, {0, warp.live});
  }
  machine_.notify(&Observer::on_block_start, block);
}

// Gives each warp a turn. Returns whether one of them may be waiting for another block.
bool Executor::run_round(Block& block) {
  bool moved = false;
  bool spins = false;
  bool works = false;
  ++block.idle_rounds;
  const Schedule::Round round = machine_.schedule.next_round(block.warps.size());
  for (size_t turn = 0; turn < block.warps.size(); ++turn) {
    Warp& warp = block.warps[round.warp_at(turn)];
    if (warp.live == 0) continue;
    const bool ran = take_turn(warp, round.loops);
    moved |= ran;
    works |= ran && !warp.waits_at;
    spins |= warp.live != 0 && warp.polled;
  }
  if (has_ended(block)) return false;
  const bool released = release_barriers(block);
  if (!released && !moved) {
    machine_.notify(&Observer::on_deadlock, block);
    throw Unsupported("the launch deadlocked");
  }
  if (works || released) block.idle_rounds = 0;
  deliver_signals(block, block.idle_rounds > 0);
  // Time passes ever faster while all wait, so that a deadlock shows soon and a timeout still ends.
  machine_.steps += kIdleSteps * block.idle_rounds;
  return spins;
}

// Blocks run one after another. Another joins in only when those running seem to wait for it.
void Executor::run_grid(uint64_t patience) {
  const int64_t count = volume(machine_.launch->grid);
  int64_t next = 0;
  uint64_t last_progress = 0;
  int spinning_rounds = 0;
  const std::optional<double> seconds = machine_.launch->seconds;
  const auto start = std::chrono::steady_clock::now();
  while (next < count || resident_ > 0) {
    if (seconds &&
        std::chrono::steady_clock::now() - start > std::chrono::duration<double>(*seconds))
      throw Unsupported("some cases took the executor over {} s, which is no fault of the kernel's",
                        *seconds);
    if (resident_ == 0) start_block(next++);
    bool spins = false;
    for (size_t i = 0; i < resident_; ++i) spins |= run_round(*blocks_[i]);
    for (size_t i = resident_; i-- > 0;) {
      if (!has_ended(*blocks_[i])) continue;
      std::swap(blocks_[i], blocks_[--resident_]);
      last_progress = machine_.steps;
      spinning_rounds = 0;
    }
    const size_t room = kMaxResidentWarps / blocks_[0]->warps.size();
    if (spins && ++spinning_rounds % 8 == 0) {
      for (size_t more = resident_; more > 0 && next < count && resident_ < room; --more) {
        start_block(next++);
      }
    }
    if (machine_.steps - last_progress <= patience) continue;
    if (spins && next < count && resident_ == room) {
      throw Unsupported("the blocks wait for each other, and at most {} warps run at once here",
                        kMaxResidentWarps);
    }
    machine_.notify(&Observer::on_stall, *blocks_[0], machine_.steps - last_progress);
    throw Unsupported("the launch did not end");
  }
}

Outcome Executor::run(const Launch& launch, std::span<Observer* const> observers,
                      uint64_t patience) {
  machine_.observers = observers;
  prepare(launch);
  try {
    machine_.notify(&Observer::on_launch, machine_);
    run_grid(patience);
    machine_.late_stores.land_all();
    machine_.notify(&Observer::on_finish, machine_);
  } catch (const Halt& halt) {
    return {.defect = halt.defect, .hint = machine_.late_stores.hint()};
  }
  Outcome outcome{.hint = machine_.late_stores.hint()};
  for (const Region& region : machine_.memory.regions()) {
    if (!region.buffer || region.buffer->role != Buffer::Role::output) continue;
    const Tensor& given = region.buffer->slice->tensor;
    const auto& data = region.arena.data;
    outcome.outputs[region.name] = {
        given.dtype, given.shape, {data.begin(), data.end() - Arena::kSlack}};
  }
  return outcome;
}

}  // namespace kerncheck::ptx
