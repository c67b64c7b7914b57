#pragma once

// Loops over a warp's lanes are written plainly, compiled twice, and chosen at run time.

namespace kerncheck::ptx {

#ifdef __x86_64__
#define KERNCHECK_AVX2 [[gnu::target("avx2,fma,bmi,bmi2,popcnt"), gnu::flatten]]
inline const bool kHasAvx2 = (__builtin_cpu_init(), __builtin_cpu_supports("avx2")) &&
                             __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
#else
#define KERNCHECK_AVX2
inline constexpr bool kHasAvx2 = false;
#endif

template <class Body>
KERNCHECK_AVX2 auto call_with_avx2(const Body& body) {
  return body();
}

/// Calls `body`, compiled for the widest vectors that this CPU has. Everything that it calls is
/// inlined into it, so a rare and large callee should be marked `noinline`.
template <class Body>
auto with_vectors(const Body& body) {
  return kHasAvx2 ? call_with_avx2(body) : body();
}

}  // namespace kerncheck::ptx
