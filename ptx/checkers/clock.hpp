#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "ptx/observer.hpp"

namespace kerncheck::ptx {

/// Stands for the threads of every warp in a block, though not for their copies.
inline constexpr uint32_t kAllWarps = 4 * kWarpSize;
/// Stands for actors too varied to name. Nothing is known to come after them.
inline constexpr uint32_t kAnyone = kAllWarps + 1;

constexpr bool is_threads(uint32_t actor) { return actor < kWarpSize || actor == kAllWarps; }

/// The accesses that some lanes of one actor made up to a time. A time of zero is before any.
struct Past {
  uint32_t time = 0;
  uint32_t block = 0;
  uint32_t actor = 0;
  Mask lanes = 0;
};

/// What may be known of accesses.
enum Sense : uint8_t {
  kDone = 1,           ///< They have run, so a store can no longer change what they loaded.
  kSeen = 2,           ///< What they stored is visible.
  kProxied = 4,        ///< A proxy fence has followed, so bulk copies see it too.
  kFencedInBlock = 8,  ///< A fence has followed, so a flag can pass it on within their block.
  kFenced = 16,        ///< The same, to any block.
};

/// A vector clock, kept as a list since few actors ever differ from their neighbours. It is
/// immutable, and cheap to copy.
class Clock {
 public:
  struct Entry {
    Past past;
    uint8_t senses;
  };

  Clock() = default;
  explicit Clock(std::vector<Entry> entries);

  [[nodiscard]] bool empty() const { return !entries_; }
  /// The lanes of `past` that it knows in that sense.
  [[nodiscard]] Mask known(const Past& past, Sense sense) const;

  [[nodiscard]] Clock joined(const Clock& other) const;
  /// With each entry's senses replaced. One that is left with none is dropped.
  [[nodiscard]] Clock mapped(const std::function<uint8_t(const Entry&)>& senses) const;

 private:
  void adopt(std::vector<Entry> sorted);

  std::shared_ptr<const std::vector<Entry>> entries_;  // By block, and then the latest first.
};

}  // namespace kerncheck::ptx
