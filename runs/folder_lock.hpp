#pragma once

#include <filesystem>

namespace kerncheck {

/// Keeps other runs out of a folder for as long as it lasts. It locks the folder itself, so it
/// leaves no file there, and a killed run leaves no lock. On a file system with no such locks it
/// does nothing.
class FolderLock {
 public:
  /// Creates the folder if need be. Throws InputError if it cannot, or if another run has it.
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::filesystem::path
      made_;  // The folder, if it was created here. It is removed if it stays empty.
  int descriptor_ = -1;
};

}  // namespace kerncheck
