#pragma once

// Passes over a decoded kernel that make it quicker to run, and change nothing that it does.

#include "ptx/decode/decoded_kernel.hpp"

namespace kerncheck::ptx {

/// A register that is only ever set by copying a constant, a parameter or a special register gets
/// the row of that value, and the copy is left with nothing to do but define it.
void forward_copies(DecodedKernel& kernel);

/// Lets registers that live within one basic block share rows. A compiler gives each value a PTX
/// register of its own, and a warp's thousands would not stay in the cache.
void share_rows(DecodedKernel& kernel);

/// Lets the accesses through one address register share a LanePattern.
void number_patterns(DecodedKernel& kernel);

/// Marks each FusedRun.
void fuse_runs(DecodedKernel& kernel);

/// Has observers told of each instruction that names a register of a `wgmma`, or a copy of one.
void watch_product_registers(DecodedKernel& kernel);

}  // namespace kerncheck::ptx
