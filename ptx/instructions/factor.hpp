#pragma once

#include "ptx/instructions/fragment.hpp"

namespace kerncheck::ptx {

/// One factor of a `wgmma`, or one warp's rows of it. A row runs along the axis that is summed
/// over, and always has 32 bytes. So the right factor is held transposed.
struct Factor {
  static constexpr int kRowBytes = 32, kMaxRows = 256;

  const Fragment& type;
  std::array<uint8_t, kMaxRows * kRowBytes> bytes;
  /// The rows that have an undefined element, with its origin. A row may be listed several times.
  std::vector<std::pair<int, Origin>> undefined_rows;

  explicit Factor(const Fragment& of) : type(of) {}

  void read_registers(const Registers& regs);
  /// Loads `type.rows` rows from `first_row` on, of the matrix that `descriptor` describes. In a
  /// transposed matrix, neighbours in memory are in different rows.
  void read_shared(const Instruction& op, Warp& warp, uint64_t descriptor, int first_row,
                   bool is_transposed);
  /// Gives the values row after row. Each is exact in f32.
  void decode(float* values) const;
};

}  // namespace kerncheck::ptx
