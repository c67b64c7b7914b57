#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <unordered_map>

#include "core/error.hpp"
#include "oracle/ball.hpp"

namespace kerncheck::oracle {

/// Keeps what an evaluation remembers within a number of bytes, by forgetting the oldest.
class Budget {
 public:
  using Shelf = std::unordered_map<int64_t, std::shared_ptr<const void>>;

  /// `inflation` is the memory that a number really takes, over its size.
  Budget(double bytes, double inflation) : limit_(bytes / inflation), inflation_(inflation) {}

  /// Throws Unsupported if something that cannot be split would not fit.
  void require(double bytes) const {
    if (bytes * kWorkingCopies <= limit_) return;
    throw Unsupported("one row of this case takes {:.0f} MiB to judge; raise --memory",
                      std::ceil(bytes * kWorkingCopies * inflation_ / 0x1p20));
  }

  void admit(Shelf& shelf, int64_t key, double bytes) {
    entries_.push_back({&shelf, key, bytes + kOverhead});
    for (held_ += bytes + kOverhead; held_ > limit_ * kShare && entries_.size() > 1;
         entries_.pop_front()) {
      entries_.front().shelf->erase(entries_.front().key);
      held_ -= entries_.front().bytes;
    }
  }

 private:
  // A judgement has up to four evaluations at once, and each has rows in hand.
  static constexpr double kShare = 0.125;
  static constexpr double kWorkingCopies = 4;
  static constexpr double kOverhead = 160;

  struct Entry {
    Shelf* shelf;
    int64_t key;
    double bytes;
  };

  double limit_, inflation_;
  double held_ = 0;
  std::deque<Entry> entries_;
};

/// Results by number, computed when first wanted and again if the budget has dropped them.
template <class T>
class Memo {
 public:
  Memo(Budget& budget, double bytes_each) : budget_(budget), bytes_(bytes_each) {}
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo() = default;

  /// The result stays valid until the next call.
  template <class Make>
  const T& get(int64_t key, Make&& make) {
    if (key != latest_key_) {
      const auto known = shelf_.find(key);
      latest_ = known == shelf_.end() ? computed(key, make) : known->second;
      latest_key_ = key;
    }
    if (!latest_) throw Undecided{};
    return *static_cast<const T*>(latest_.get());
  }

 private:
  // What float64 could not decide is remembered too, as null.
  template <class Make>
  std::shared_ptr<const void> computed(int64_t key, Make& make) {
    budget_.require(bytes_);
    std::shared_ptr<const void> result;
    try {
      result = std::make_shared<T>(make());
    } catch (const Undecided&) {
      result = nullptr;
    }
    shelf_[key] = result;
    budget_.admit(shelf_, key, bytes_);
    return result;
  }

  Budget& budget_;
  double bytes_;
  Budget::Shelf shelf_;
  int64_t latest_key_ = -1;
  std::shared_ptr<const void> latest_;
};

}  // namespace kerncheck::oracle
