#include "ptx/exec/executor.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/util/error.hpp"
#include "ptx/device/launch_limits.hpp"
#include "ptx/exec/cycle_finder.hpp"

namespace kerncheck::ptx {
namespace {

// More than any GPU holds, so that a cooperative launch fits.
constexpr size_t kMaxResidentWarps = 10'240;
// A launch that cannot be proved to hang is given up when no block has ended for this long.
constexpr uint64_t kMaxStepsUnproved = uint64_t{1} << 32;
constexpr uint64_t kIdleSteps = 16;
// The race detector's clock has 32 bits.
constexpr uint32_t kMaxAccesses = 0xf0000000;

void number_threads(const Dim3& size, std::vector<std::array<Lanes<uint32_t>, 3>>& warps) {
  warps.resize((volume(size) + kWarpSize - 1) / kWarpSize);
  Dim3 index{};
  for (auto& axes : warps) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (size_t axis = 0; axis < 3; ++axis) axes[axis][lane] = static_cast<uint32_t>(index[axis]);
      if (++index[0] < size[0]) continue;
      index = ++index[1] < size[1] ? Dim3{0, index[1], index[2]} : Dim3{0, 0, index[2] + 1};
    }
  }
}

bool has_ended(const Block& block) {
  return std::ranges::all_of(block.warps, [](const Warp& warp) { return warp.live == 0; });
}

// A block of the cluster that is still running, or null.
const Block* unfinished_block(const Block& first) {
  const auto found =
      std::ranges::find_if(first.cluster, [](const Block* block) { return !has_ended(*block); });
  return found == first.cluster.end() ? nullptr : *found;
}

// When a checker stops one warp, the others still get a turn. One of them may then make the racing
// store that explains the defect.
bool take_turn(Warp& warp, int loops) {
  try {
    return run_warp(warp, loops);
  } catch (const StopLaunch&) {
    for (Warp& other : warp.block->warps) {
      try {
        if (&other != &warp && other.live != 0) run_warp(other);
      } catch (const StopLaunch&) {
        continue;
      } catch (const Unsupported&) {
        continue;
      }
    }
    throw;
  }
}

}  // namespace

Executor::Executor(const DecodedKernel& kernel)
    : context_{.kernel = &kernel,
               .constants = kernel.constants,
               .store_buffer = StoreBuffer(kernel),
               .reached = std::vector<uint8_t>(kernel.code.size())},
      polls_(std::ranges::any_of(kernel.code, &Instruction::polls)) {}

void Executor::fill_constant(Arg arg, uint64_t value) {
  Row* row = &context_.constants[arg.row];
  if (arg.is_wide()) {
    std::fill_n(reinterpret_cast<uint64_t*>(row), kWarpSize, value);
  } else {
    row->lanes.fill(static_cast<uint32_t>(value));
  }
}

void Executor::start_cluster(int64_t number) {
  const Dim3 &size = context_.cluster, &grid = context_.launch->grid;
  const auto count = static_cast<size_t>(volume(size));
  while (blocks_.size() < resident_ + count)
    blocks_.push_back(std::make_unique<Block>(Block{.slot = blocks_.size()}));
  const std::span members =
      std::span(blocks_).subspan(std::exchange(resident_, resident_ + count), count);
  // Blocks that wait for earlier ones rely on those having started, as they have on any GPU.
  const bool backwards = context_.schedule.reverses_blocks() && !polls_;
  Dim3 corner = split_index(backwards ? context_.clusters() - 1 - number : number,
                            {grid[0] / size[0], grid[1] / size[1], grid[2] / size[2]});
  for (size_t axis = 0; axis < 3; ++axis) corner[axis] *= size[axis];
  if (!context_.sampled_clusters.empty()) corner = context_.sampled_clusters[number];
  for (uint32_t rank = 0; rank < count; ++rank) {
    Block& block = *members[rank];
    block.rank = rank;
    block.cluster.clear();
    for (const std::unique_ptr<Block>& member : members) block.cluster.push_back(member.get());
    Dim3 index = split_index(rank, size);
    for (size_t axis = 0; axis < 3; ++axis) index[axis] += corner[axis];
    start_block(block, index);
  }
}

void Executor::start_block(Block& block, const Dim3& index_in_grid) {
  const Dim3& grid = context_.launch->grid;
  block.index = index_in_grid;
  block.number = (block.index[2] * grid[1] + block.index[1]) * grid[0] + block.index[0];
  block.signals.clear();
  block.idle_rounds = 0;

  block.arrived = {};
  block.arrivers = {};
  block.shared.reset_undefined(context_.kernel->shared_bytes + context_.launch->dynamic_shared);
  const auto threads = static_cast<int>(volume(context_.launch->block));
  block.warps.resize((threads + kWarpSize - 1) / kWarpSize);
  for (int index = 0; Warp & warp : block.warps) {
    warp.context = &context_;
    warp.block = &block;
    warp.launched = warp.live = static_cast<Mask>(low_bits(threads - index * kWarpSize));
    warp.index = index++;
    warp.started = false;
    warp.waits_at = nullptr;
    warp.registers = 0;
    warp.in_cluster_phase = warp.past_cluster_phase = 0;
    warp.lane_groups.assign(1, {0, warp.live});
  }
  for (size_t event = 0; event < kFrequentEvents; ++event)
    std::erase_if(context_.listeners[event],
                  [&](const Observer* one) { return one->ignores(event); });
  context_.notify(&Observer::on_block_start, block);
}

// Gives each warp a turn.
Executor::Progress Executor::run_round(Block& block) {
  bool moved = false;
  bool spins = false;
  bool works = false;
  ++block.idle_rounds;
  const Schedule::Round round = context_.schedule.next_round(block.warps.size());
  for (size_t turn = 0; turn < block.warps.size(); ++turn) {
    Warp& warp = block.warps[round.warp_at(turn)];
    if (warp.live == 0) continue;
    const bool ran = take_turn(warp, round.loops);
    moved |= ran;
    works |= ran && !warp.waits_at;
    spins |= warp.live != 0 && warp.polled;
  }
  if (has_ended(block)) {
    block.idle_rounds = 0;
    return {.moved = true};
  }
  const bool released = release_barriers(block);
  if (works || released) block.idle_rounds = 0;
  if (moved || released) deliver_signals(block, block.idle_rounds > 0);
  return {moved || released, spins};
}

// Gives each block a round. Returns whether a warp may be waiting for another cluster.
bool Executor::run_cluster_round(Block& first) {
  const size_t count = first.cluster.size(),
               start = count == 1 ? 0 : context_.schedule.any_of(count);
  Progress all;
  uint64_t idle_rounds = first.idle_rounds + 1;
  for (size_t turn = 0; turn < count; ++turn) {
    Block& block = *first.cluster[(start + turn) % count];
    if (has_ended(block)) continue;
    const Progress own = run_round(block);
    all = {all.moved || own.moved, all.spins || own.spins};
    idle_rounds = std::min(idle_rounds, block.idle_rounds);
  }
  if (!end_cluster_phase(first) && !all.moved) {
    context_.notify(&Observer::on_deadlock, *unfinished_block(first));
    throw Unsupported("the launch deadlocked");
  }
  for (Block* block : first.cluster) block->idle_rounds = idle_rounds;
  // Time passes ever faster while all wait, so that a deadlock shows soon and a timeout still ends.
  context_.steps += kIdleSteps * idle_rounds;
  return all.spins;
}

void Executor::check_limits() const {
  const std::optional<double> seconds = context_.launch->seconds;
  if (seconds &&
      std::chrono::steady_clock::now() - start_ > std::chrono::duration<double>(*seconds))
    throw Unsupported("some cases took the executor over {} s, which is no fault of the kernel's",
                      *seconds);
  if (context_.time > kMaxAccesses)
    throw Unsupported("a launch's warps may access memory at most {} times", kMaxAccesses);
}

// Blocks run one after another. Another joins in only when those running seem to wait for it.
void Executor::run_blocks(BlockQueue& queue) {
  context_.steps = 0;
  context_.time = 0;
  context_.printed.clear();
  context_.schedule = Schedule(context_.launch->schedule);
  context_.store_buffer.reset(context_.schedule.holds_stores());
  for (std::vector<Observer*>& listeners : context_.listeners)
    listeners.assign(context_.observers.begin(), context_.observers.end());
  if (std::exchange(numbered_block_, context_.launch->block) != context_.launch->block)
    number_threads(numbered_block_, context_.thread_indices);
  resident_ = 0;
  start_ = std::chrono::steady_clock::now();
  context_.notify(&Observer::on_launch, context_);

  BlockQueue::Share share{};
  const auto has_more = [&] {
    const Launch& launch = *context_.launch;
    if (!launch.sample.empty() && share.first >= 2 && context_.steps > launch.sample_steps)
      return false;
    if (share.first == share.end) share = queue.take();
    return share.first < share.end;
  };
  const size_t cluster_size = volume(context_.cluster);
  uint64_t last_progress = 0;
  int spinning_rounds = 0;
  std::optional<CycleFinder> cycles;
  while (resident_ > 0 || has_more()) {
    if (queue.is_abandoned()) throw NeedsOneCore{};
    check_limits();
    if (resident_ == 0) start_cluster(share.first++);
    bool spins = false;
    for (size_t i = 0; i < resident_; i += cluster_size) spins |= run_cluster_round(*blocks_[i]);
    // A block's shared memory stays until its whole cluster has ended.
    for (size_t i = resident_; i-- > 0;) {
      if (unfinished_block(*blocks_[i])) continue;
      context_.notify(&Observer::on_block_end, *blocks_[i]);
      std::swap(blocks_[i], blocks_[--resident_]);
      last_progress = context_.steps;
      spinning_rounds = 0;
      cycles.reset();
    }
    const size_t room = kMaxResidentWarps / blocks_[0]->warps.size();
    if (spins && ++spinning_rounds % 8 == 0) {
      for (size_t more = resident_ / cluster_size; more > 0 && resident_ < room && has_more();
           --more)
        start_cluster(share.first++);
    }
    if (context_.steps - last_progress <= step_limit_) continue;
    if (context_.launch->proves_hangs) {
      if (spins && resident_ < room && has_more()) continue;
      if (!cycles) cycles.emplace(*context_.kernel);
      if (!cycles->has_repeated(context_, std::span(blocks_).first(resident_))) {
        if (context_.steps - last_progress <= kMaxStepsUnproved) continue;
        throw Unsupported(
            "a block has not ended after {} warp instructions, and may or may not hang",
            kMaxStepsUnproved);
      }
    }
    if (spins && resident_ >= room && has_more()) {
      throw Unsupported("the blocks wait for each other, and at most {} warps run at once here",
                        kMaxResidentWarps);
    }
    context_.notify(&Observer::on_stall, *unfinished_block(*blocks_[0]),
                    context_.steps - last_progress);
    throw Unsupported("the launch did not end");
  }
  context_.store_buffer.drain_all();
}

void Executor::begin(Device& device, const Launch& launch, std::span<Observer* const> observers,
                     uint64_t step_limit) {
  const DecodedKernel& kernel = *context_.kernel;
  context_.observers = observers;
  context_.launch = &launch;
  step_limit_ = step_limit;
  context_.cluster = kernel.required_cluster.value_or(launch.cluster.value_or(Dim3{1, 1, 1}));
  if (const std::string why = why_no_clusters(launch.grid, context_.cluster, kMaxCluster);
      !why.empty())
    throw InputError("{}", why);
  std::vector<Dim3>& sampled = context_.sampled_clusters;
  sampled.clear();
  for (const int64_t block : launch.sample) {
    if (const Dim3 corner = context_.corner_of(block); std::ranges::count(sampled, corner) == 0)
      sampled.push_back(corner);
  }
  context_.memory.begin(device, kernel, launch);
  for (const auto& [arg, offset, bytes] : kernel.parameter_reads) {
    uint64_t value = 0;
    std::memcpy(&value, context_.memory.parameters() + offset, bytes);
    fill_constant(arg, value);
  }
  for (const auto& [arg, symbol, addend] : kernel.address_reads)
    fill_constant(arg, context_.memory.regions()[symbol]->address + addend);
}

void Executor::follow(const Executor& leader, std::span<Observer* const> observers) {
  context_.observers = observers;
  context_.launch = leader.context_.launch;
  context_.cluster = leader.context_.cluster;
  context_.constants = leader.context_.constants;
  context_.memory.follow(leader.context_.memory);
  step_limit_ = leader.step_limit_;
}

Outcome Executor::stopped_by(const StopLaunch& stop) const {
  return {.defect = stop.defect, .hint = context_.store_buffer.hint()};
}

Outcome Executor::take_outputs() {
  Outcome outcome{.hint = context_.store_buffer.hint()};
  if (!context_.launch->sample.empty()) return outcome;
  for (const Region* region : context_.memory.regions()) {
    if (!region->buffer || region->buffer->role != Buffer::Role::output) continue;
    const Tensor& given = region->buffer->slice->tensor;
    outcome.outputs[region->name] = {given.dtype, given.shape, region->memory->take_output()};
  }
  return outcome;
}

Outcome Executor::run(Device& device, const Launch& launch, std::span<Observer* const> observers,
                      uint64_t step_limit) {
  begin(device, launch, observers, step_limit);
  context_.memory.start_run(false);
  try {
    BlockQueue queue(context_.clusters(), 1);
    run_blocks(queue);
    context_.notify(&Observer::on_finish, context_);
    return take_outputs();
  } catch (const StopLaunch& stop) {
    return stopped_by(stop);
  }
}

}  // namespace kerncheck::ptx
