#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/outcome.hpp"
#include "ptx/machine.hpp"

namespace kerncheck::ptx {

/// Runs a program on the CPU, a warp per dispatch. It keeps its buffers between launches.
class Executor {
 public:
  explicit Executor(const Program& program);

  /// A launch stalls when `patience` instructions go by and no block ends. Throws Unsupported if
  /// the launch reaches an instruction that was not decoded, or cannot go on and no observer
  /// objects.
  Outcome run(const Launch& launch, std::span<Observer* const> observers, uint64_t patience);
  /// See Machine::reached.
  [[nodiscard]] const std::vector<uint8_t>& reached() const { return machine_.reached; }

 private:
  void prepare(const Launch& launch);
  void start_block(int64_t number);
  bool run_round(Block& block);
  void run_grid(uint64_t patience);

  Machine machine_;
  bool polls_;
  std::vector<std::unique_ptr<Block>> blocks_;  // The resident ones come first.
  size_t resident_ = 0;
};

}  // namespace kerncheck::ptx
