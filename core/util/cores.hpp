#pragma once

#include <sched.h>

namespace kerncheck {

/// How many cores this process may run on, which `taskset` or a container may have narrowed.
inline int usable_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace kerncheck
