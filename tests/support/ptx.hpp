#pragma once

#include <string>
#include <vector>

#include "core/results/outcome.hpp"
#include "ptx/device/launch.hpp"

namespace kerncheck {

/// Runs PTX statements with every checker on. They may use %p<8>, %h<8>, %r<8>, %d<8>, a shared
/// array `tile` of 256 bytes, and %t, the thread's number in the grid. What %r0 then holds goes to
/// y[%t], and %y points at y. `functions` goes before the kernel. Each `cluster` blocks run
/// together.
Outcome run_ptx(const std::string& body, int threads = 1, int blocks = 1,
                const std::string& functions = "", uint64_t schedule = 0,
                ptx::TensorCores device = ptx::TensorCores::a100, int cluster = 1);

/// The kind of the defect, or "clean". Where eight schedules disagree, each that was seen.
std::string verdict_on_every_schedule(const std::string& body, int threads, int blocks = 1,
                                      const std::string& functions = "", int cluster = 1);

/// The words of y, or nothing if there was a defect.
std::vector<uint32_t> words_of(const Outcome& outcome);

}  // namespace kerncheck
