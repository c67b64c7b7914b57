#include "runs/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "core/util/error.hpp"

namespace kerncheck {

FolderLock::FolderLock(const std::filesystem::path& folder) {
  using namespace std::chrono_literals;
  std::error_code error;
  if (create_directories(folder, error)) made_ = folder;
  if (error) throw InputError("cannot write {}: {}", folder.string(), error.message());
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // The children of a run that has just been killed hold its lock a moment longer.
  const auto deadline = std::chrono::steady_clock::now() + 500ms;
  while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    std::this_thread::sleep_for(10ms);
    if (std::chrono::steady_clock::now() < deadline) continue;
    close(descriptor_);
    throw InputError("another run is writing to {}; give each run its own --out", folder.string());
  }
}

FolderLock::~FolderLock() {
  if (!made_.empty()) rmdir(made_.c_str());
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

}  // namespace kerncheck
