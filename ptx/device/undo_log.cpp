#include "ptx/device/undo_log.hpp"

#include <algorithm>

namespace kerncheck::ptx {

UndoLog::Snapshot::Snapshot(Allocation& allocation)
    : allocation_(allocation), was_blank_(allocation.is_blank) {
  pages_.reset(allocation.bytes.size());
}

void UndoLog::Snapshot::save_newest_page() {
  if (was_blank_) return;
  const uint64_t offset = pages_.pages().back();
  const uint64_t count = std::min(PageSet::kPageBytes, allocation_.bytes.size() - offset);
  TrackedBytes& copy = contents_.emplace_back();
  copy.reset_defined({}, count);
  copy.copy_from(allocation_.bytes, offset, 0, count);
}

void UndoLog::Snapshot::restore_into(TrackedBytes& bytes) {
  for (size_t i = 0; const uint64_t offset : pages_.pages()) {
    const uint64_t count = std::min(PageSet::kPageBytes, bytes.size() - offset);
    was_blank_ ? bytes.make_unwritten(offset, count)
               : bytes.copy_from(contents_[i++], 0, offset, count);
  }
}

void UndoLog::Snapshot::restore() {
  allocation_.is_blank = was_blank_;
  restore_into(allocation_.bytes);
}

TrackedBytes UndoLog::contents_before(Allocation& allocation) {
  TrackedBytes copy;
  copy.reset_defined({}, allocation.bytes.size());
  copy.copy_from(allocation.bytes, 0, 0, copy.size());
  if (const auto saved = snapshots_.find(&allocation); saved != snapshots_.end())
    saved->second.restore_into(copy);
  return copy;
}

void UndoLog::roll_back() {
  for (auto& [allocation, snapshot] : snapshots_) snapshot.restore();
  clear();
}

}  // namespace kerncheck::ptx
