#pragma once

#include <functional>
#include <map>
#include <string>

#include "ptx/decode/decoded_kernel.hpp"
#include "ptx/exec/observer.hpp"

namespace kerncheck::ptx {

/// Delays stores, as a GPU's weak memory model may, so that a missing fence gives a wrong result.
/// Volatile and atomic accesses cannot race, yet without a fence another block may see them out of
/// order. So some schedules hold such a store to global memory back, until its block fences or its
/// bytes are next accessed. A strong load or atomic of another block overtakes it once, and reads
/// the old value.
class StoreBuffer {
 public:
  /// Gives the value that a store or an atomic leaves, from the value that was there.
  using Change = std::function<uint64_t(uint64_t)>;

  explicit StoreBuffer(const DecodedKernel& kernel);

  void reset(bool allowed);
  [[nodiscard]] bool is_on() const { return is_on_; }

  /// Called around each access: `before` drains the held stores that the access must see, and
  /// `after` those that it has overtaken.
  void before(const Access& access);
  void after();
  /// Whether `hold` may take all the lanes of a store or an atomic.
  [[nodiscard]] bool takes(const Access& access) const;
  void hold(const Access& access, int lane, Change change);
  void drain_block(const Block& block);
  void drain_all();

  /// Advice that names the latest overtaken store, or an empty string if there was none.
  [[nodiscard]] std::string hint() const;

 private:
  /// One lane's store or atomic that has been issued and has not yet reached memory.
  struct Store {
    TrackedBytes* memory;
    uint64_t offset;
    int bytes;
    const Instruction* instruction;
    int64_t block;
    Change change;

    void apply() const;
  };
  using Stores = std::map<uint64_t, Store>;  // By address. None overlap.

  Stores::iterator drain(Stores::iterator held);

  const DecodedKernel* kernel_;
  std::vector<bool> reads_, may_lag_;  // By pc.
  bool has_both_ = false, is_on_ = false;
  Stores held_;
  std::vector<uint64_t> overtaken_;
  // The store that was last overtaken, and the read that overtook it.
  const Instruction *passed_ = nullptr, *passer_ = nullptr;
};

}  // namespace kerncheck::ptx
