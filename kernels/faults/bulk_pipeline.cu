// A warp-specialised pipeline with one fault at a time, or none. Each step doubles a tile of x and
// stores it in a tile of y, which may stick out of y. `last` gets the last tile of all.
// Two warps compute, `delay` steps behind the fetches that a third makes.

#include "bulk.cuh"

enum Fault {
  kNone,
  kLongPrologue,
  kRefillsSlotInUse,
  kDrainsWrongSlots,
  kNeverDrains,
  kInvariantFromWrongSlot,
  kOverwritesStore,
  kStoresEmptyGrid,
  kWaitsBeforeCommit,
  kAllowsExtraGroup,
  kComparesOneCoordinate,
  kMarkerCollides,
  kNeverFlushesLast,
  kSpillsIntoNextRow,
};

constexpr int kHeight = 2, kWidth = 32, kTile = kHeight * kWidth, kMaxStages = 4;

struct Slots {
  alignas(16) float in[kMaxStages][kTile], out[2][kTile];
  uint64_t full[kMaxStages], empty[kMaxStages];
};

struct Grid {
  int rows, cols, steps, stages, delay;
};

template <Fault F>
__device__ void produce(Slots& slots, const float* x, const int2* at, Grid grid, uint32_t& phases) {
  const int fetches = F == kLongPrologue ? max(grid.steps, grid.stages) : grid.steps;
  for (int step = 0; step < fetches; ++step) {
    const int slot = step % grid.stages;
    const bool refills = step >= grid.stages;
    if (refills) wait(slots.empty, slot, phases);
    float* to =
        slots.in[F == kRefillsSlotInUse && refills ? (step + grid.delay) % grid.stages : slot];
    const int2 start = at[step];
    arrive(&slots.full[slot], 4 * kTile);
    for (int row = 0; row < kHeight; ++row)
      bulk_load(to + row * kWidth, x + (start.x + row) * grid.cols + start.y, kWidth,
                &slots.full[slot]);
  }
  // The slots of the last `delay` steps are never released.
  const int first = max(grid.steps - grid.stages, 0);
  for (int step = first; F != kNeverDrains && step < grid.steps - grid.delay; ++step)
    wait(slots.empty, F == kDrainsWrongSlots ? step - first : step % grid.stages, phases);
}

__device__ void sync_consumers() { asm volatile("bar.sync 1, %0;" ::"n"(kTile) : "memory"); }

// Afterwards the other output slot is free.
template <Fault F>
__device__ void flush(float* y, const float* tile, int2 start, Grid grid) {
  proxy_fence();
  sync_consumers();
  if (threadIdx.x == 0) {
    for (int row = max(start.x, 0); row < min(start.x + kHeight, grid.rows); ++row) {
      const int limit = F == kSpillsIntoNextRow ? (grid.rows - row) * grid.cols : grid.cols;
      const int from = max(start.y, 0), to = min(start.y + kWidth, limit);
      bulk_store(y + row * grid.cols + from, tile + (row - start.x) * kWidth + from - start.y,
                 to - from);
    }
    if (F == kWaitsBeforeCommit) wait_for_store_reads<1>();
    commit();
    if (F != kWaitsBeforeCommit && F != kOverwritesStore)
      wait_for_store_reads<F == kAllowsExtraGroup ? 2 : 1>();
  }
  sync_consumers();
}

template <Fault F>
__device__ void consume(Slots& slots, float* y, float* last, const int2* at, Grid grid,
                        uint32_t& phases) {
  int2 held{-1, -1};
  int out = 0;
  for (int turn = 0; turn < grid.steps + grid.delay; ++turn) {
    if (turn < grid.steps) wait(slots.full, turn % grid.stages, phases);
    const int step = turn - grid.delay;
    if (step < 0) continue;
    const int2 start = at[step];
    const bool holds = F == kMarkerCollides ? held.x != -1 : step > 0;
    if (holds && (start.x != held.x || (F != kComparesOneCoordinate && start.y != held.y))) {
      flush<F>(y, slots.out[out], held, grid);
      out ^= 1;
    }
    held = start;
    slots.out[out][threadIdx.x] = 2 * slots.in[step % grid.stages][threadIdx.x];
    if (turn < grid.steps) arrive(&slots.empty[step % grid.stages]);
  }
  if (grid.steps > 0 && F != kNeverFlushesLast) flush<F>(y, slots.out[out], held, grid);
  if (grid.steps > 0 || F == kStoresEmptyGrid)
    last[threadIdx.x] = slots.out[F == kInvariantFromWrongSlot ? 0 : out][threadIdx.x];
  wait_for_stores();
}

template <Fault F>
__global__ void pipeline(float* y, float* last, const float* x, const int2* y_at, const int2* x_at,
                         int runs, Grid grid) {
  __shared__ Slots slots;
  if (threadIdx.x < grid.stages) {
    set_up(&slots.full[threadIdx.x], 1);
    set_up(&slots.empty[threadIdx.x], kTile);
    proxy_fence();
  }
  uint32_t phases = 0;
  for (int run = 0; run < runs; ++run) {
    __syncthreads();
    if (threadIdx.x < kTile) consume<F>(slots, y, last, y_at + run * grid.steps, grid, phases);
    if (threadIdx.x == kTile) produce<F>(slots, x, x_at + run * grid.steps, grid, phases);
  }
}
