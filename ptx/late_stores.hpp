#pragma once

#include <functional>
#include <map>
#include <string>

#include "ptx/observer.hpp"
#include "ptx/program.hpp"

namespace kerncheck::ptx {

/// Volatile and atomic accesses cannot race, yet without a fence another block may see them out of
/// order. So some schedules hold such a store to global memory back, until its block fences or its
/// bytes are next touched. Another block's strong load or atomic goes first.
class LateStores {
 public:
  /// From the old value to the new.
  using Change = std::function<uint64_t(uint64_t)>;

  explicit LateStores(const Program& program);

  void reset(bool allowed);
  [[nodiscard]] bool is_on() const { return is_on_; }

  void before(const Access& access);
  void after();
  /// Whether `hold` may take all the lanes of a store or an atomic.
  [[nodiscard]] bool takes(const Access& access) const;
  void hold(const Access& access, int lane, Change change);
  void land_all_of(const Block& block);
  void land_all();

  /// What the latest overtaking may explain, or nothing if there was none.
  [[nodiscard]] std::string hint() const;

 private:
  struct Store {
    Arena* arena;
    uint32_t offset;
    int bytes;
    const Instruction* instruction;
    int64_t block;
    Change change;

    void apply() const;
  };
  using Stores = std::map<uint64_t, Store>;  // By address. None overlap.

  Stores::iterator land(Stores::iterator held);

  const Program* program_;
  std::vector<bool> reads_, may_lag_;  // By pc.
  bool has_both_ = false, is_on_ = false;
  Stores held_;
  std::vector<uint64_t> overtaken_;
  const Instruction *passed_ = nullptr, *passer_ = nullptr;
};

}  // namespace kerncheck::ptx
