#pragma once

// mbarriers and bulk copies, for sm_90.

#include <cstdint>

__device__ inline uint32_t in_shared(const void* at) { return __cvta_generic_to_shared(at); }

__device__ inline void set_up(uint64_t* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(in_shared(barrier)), "r"(arrivals));
}

__device__ inline void arrive(uint64_t* barrier, int bytes_to_expect = 0) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(in_shared(barrier)),
               "r"(bytes_to_expect)
               : "memory");
}

// `phases` has a bit for each slot: the parity of the phase that this thread waits for next.
__device__ inline void wait(uint64_t* barriers, int slot, uint32_t& phases) {
  for (uint32_t done = 0; !done;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
        : "=r"(done)
        : "r"(in_shared(barriers + slot)), "r"(phases >> slot & 1)
        : "memory");
  }
  phases ^= 1 << slot;
}

__device__ inline void bulk_load(float* to, const float* from, int count, uint64_t* barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(in_shared(to)),
      "l"(from), "r"(4 * count), "r"(in_shared(barrier))
      : "memory");
}

__device__ inline void bulk_store(float* to, const float* from, int count) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to),
               "r"(in_shared(from)), "r"(4 * count)
               : "memory");
}

__device__ inline void commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

template <int kPending>
__device__ void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

__device__ inline void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

__device__ inline void proxy_fence() { asm volatile("fence.proxy.async;" ::: "memory"); }
