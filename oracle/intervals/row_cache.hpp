#pragma once

// Caches the rows that an Evaluator has computed, within a fixed amount of memory.

#include <cstdint>
#include <deque>
#include <memory>
#include <unordered_map>

#include "core/util/deadline.hpp"
#include "core/util/error.hpp"
#include "oracle/numbers/ball.hpp"

namespace kerncheck::oracle {

/// The memory limit that all RowCaches of one Evaluator share. When a new row passes the limit, the
/// oldest rows are dropped, whichever cache holds them.
class CacheBudget {
 public:
  /// The rows of one cache, by number.
  using RowTable = std::unordered_map<int64_t, std::shared_ptr<const void>>;

  /// `inflation` is the memory that a number really takes, over its size.
  CacheBudget(double bytes, double inflation) : limit_(bytes / inflation), inflation_(inflation) {}

  /// Whether something that cannot be split would fit.
  [[nodiscard]] bool fits(double bytes) const { return bytes * kWorkingCopies <= limit_; }

  /// Throws Unsupported if something that cannot be split would not fit.
  void require(double bytes) const {
    if (fits(bytes)) return;
    throw Unsupported("one row of this case takes {:.0f} MiB to judge; raise --memory",
                      std::ceil(bytes * kWorkingCopies * inflation_ / 0x1p20));
  }

  /// Counts a row that was just stored, and drops the oldest rows if need be.
  void admit(RowTable& table, int64_t key, double bytes) {
    entries_.push_back({&table, key, bytes + kOverhead});
    for (held_ += bytes + kOverhead; held_ > limit_ * kShare && entries_.size() > 1;
         entries_.pop_front()) {
      entries_.front().table->erase(entries_.front().key);
      held_ -= entries_.front().bytes;
    }
  }

 private:
  // A judgement has up to four evaluations at once, and each has rows in hand.
  static constexpr double kShare = 0.125;
  static constexpr double kWorkingCopies = 4;
  static constexpr double kOverhead = 160;

  /// One cached row: where it is stored, and its size.
  struct Entry {
    RowTable* table;
    int64_t key;
    double bytes;
  };

  double limit_, inflation_;
  double held_ = 0;
  std::deque<Entry> entries_;
};

/// Memoises the rows of one node by number. A row is computed when it is first wanted, and again if
/// the budget has dropped it.
template <class T>
class RowCache {
 public:
  /// Unless it `keeps` its rows, it holds only the latest, for a reader that goes through in order.
  RowCache(CacheBudget& budget, double bytes_each, bool keeps = true)
      : budget_(budget), bytes_(bytes_each), keeps_(keeps) {}
  RowCache(const RowCache&) = delete;
  RowCache& operator=(const RowCache&) = delete;
  ~RowCache() = default;

  /// Returns row `key`, from `make()` if it is not cached. The reference is valid until the next
  /// call. Throws Undecided if `make` did.
  template <class Make>
  const T& get(int64_t key, Make&& make) {
    if (key != latest_key_) {
      const auto known = table_.find(key);
      latest_ = known == table_.end() ? computed(key, make) : known->second;
      latest_key_ = key;
    }
    if (!latest_) throw Undecided{};
    return *static_cast<const T*>(latest_.get());
  }

 private:
  // What float64 could not decide is remembered too, as null.
  template <class Make>
  std::shared_ptr<const void> computed(int64_t key, Make& make) {
    Deadline::check();
    budget_.require(bytes_);
    std::shared_ptr<const void> result;
    try {
      result = std::make_shared<T>(make());
    } catch (const Undecided&) {
      result = nullptr;
    }
    if (!keeps_) return result;
    table_[key] = result;
    budget_.admit(table_, key, bytes_);
    return result;
  }

  CacheBudget& budget_;
  double bytes_;
  bool keeps_;
  CacheBudget::RowTable table_;
  int64_t latest_key_ = -1;
  std::shared_ptr<const void> latest_;
};

}  // namespace kerncheck::oracle
