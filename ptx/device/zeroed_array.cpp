#include "ptx/device/zeroed_array.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

namespace kerncheck::ptx {
namespace {

constexpr size_t kMaxHeapBytes = size_t{1} << 24;
// Huge pages save most of the time that page faults take. But one written byte commits 2 MiB, and a
// block larger than this may well be sparse.
constexpr size_t kMaxHugePageBytes = size_t{1} << 28;

void* zeroed_block(size_t bytes) {
  if (bytes <= kMaxHeapBytes) return std::calloc(bytes, 1);
  // Without MAP_NORESERVE, the system refuses a block that is larger than its memory.
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED) return nullptr;
  madvise(block, bytes, bytes <= kMaxHugePageBytes ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return block;
}

bool is_mostly_committed(void* block, size_t bytes) {
  std::vector<unsigned char> pages(bytes / PageSet::kPageBytes + 1);
  return mincore(block, bytes, pages.data()) == 0 &&
         std::ranges::count(pages, 0) < std::ssize(pages) / 4;
}

}  // namespace

void assign_zeros(std::vector<uint8_t>& bytes, size_t size) {
  bytes.clear();
  bytes.reserve(size);
  if (size > kMaxHeapBytes) {
    const size_t skip = -reinterpret_cast<uintptr_t>(bytes.data()) % PageSet::kPageBytes;
    madvise(bytes.data() + skip, size - skip, MADV_HUGEPAGE);
  }
  bytes.resize(size);
}

void ZeroedMemory::Release::operator()(void* block) const {
  if (capacity <= kMaxHeapBytes) return std::free(block);
  munmap(block, capacity);
}

void ZeroedMemory::reset(size_t bytes) {
  const size_t capacity = block_.get_deleter().capacity;
  if (block_ && bytes <= capacity && capacity <= kMaxHugePageBytes &&
      (bytes <= kMaxHeapBytes || is_mostly_committed(block_.get(), bytes))) {
    std::memset(block_.get(), 0, bytes);
    return;
  }
  block_.reset();
  if (bytes == 0) return;
  block_ = {zeroed_block(bytes), Release{bytes}};
  if (!block_) throw std::bad_alloc();
}

}  // namespace kerncheck::ptx
