#include "targets/python/batch_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include "core/util/error.hpp"

namespace kerncheck::python {
namespace {

constexpr size_t kLengthBytes = sizeof(uint32_t);

}  // namespace

BatchMemory::BatchMemory(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  void* bytes = mmap(nullptr, 2 * kHalf, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (bytes == MAP_FAILED)
    throw InputError("cannot share memory with the Python worker: {}", std::strerror(errno));
  close(file);
  bytes_ = {static_cast<char*>(bytes), [](char* mapped) { munmap(mapped, 2 * kHalf); }};
}

void BatchMemory::put(const std::vector<std::string>& requests) {
  size_t at = 0;
  for (const std::string& request : requests) {
    if (at + request.size() + 2 * kLengthBytes > kHalf) break;
    const auto length = static_cast<uint32_t>(request.size());
    std::memcpy(bytes_.get() + at, &length, kLengthBytes);
    at += kLengthBytes + request.copy(bytes_.get() + at + kLengthBytes, length);
  }
  std::memset(bytes_.get() + at, 0, kLengthBytes);
  std::memset(bytes_.get() + kHalf, 0, kLengthBytes);
}

std::vector<std::string> BatchMemory::replies() const {
  std::vector<std::string> replies;
  for (size_t at = kHalf; at + kLengthBytes <= 2 * kHalf;) {
    uint32_t length = 0;
    std::memcpy(&length, bytes_.get() + at, kLengthBytes);
    at += kLengthBytes + length;
    if (length == 0 || at > 2 * kHalf) break;
    replies.emplace_back(bytes_.get() + at - length, length);
  }
  return replies;
}

}  // namespace kerncheck::python
