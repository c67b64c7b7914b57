#pragma once

// Reads files with a size limit, writes them atomically, and finds kerncheck's own folders.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kerncheck {

/// Throws InputError if the file cannot be read or holds more than `max_mib` MiB.
std::string read_file(const std::filesystem::path& path, uintmax_t max_mib);

/// A hash of the contents of each of the files that exist, whatever their line endings.
std::set<uint64_t> content_hashes(const std::vector<std::filesystem::path>& files);

/// Where a chain of symbolic links ends, whether or not a file is there.
std::filesystem::path follow_links(std::filesystem::path path);

/// Looks in `folder`, and then in each folder above it, for a file whose path ends as `moved` does.
/// The nearest folder wins, and then the longest match. This finds a file again in another checkout
/// of its project.
std::optional<std::filesystem::path> find_around(const std::filesystem::path& folder,
                                                 const std::filesystem::path& moved);

/// Creates the folder if need be, follows links, and keeps the permissions of a file that it
/// replaces. A reader sees the old contents or the new, never a part.
void write_file(const std::filesystem::path& path, std::string_view contents);
/// The extension of the hidden temporary file that `write_file` fills and then renames. Only a
/// killed process leaves one behind.
inline constexpr std::string_view kDraftEnding = ".kerncheck-draft";

/// The files with this extension at any depth, sorted. Empty if the folder does not exist.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder,
                                               std::string_view extension);

/// A new temporary folder, which is removed with this object.
struct ScratchFolder {
  std::filesystem::path path;

  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();
};

/// Where kerncheck keeps what it has compiled. It may not exist, or be writable.
std::filesystem::path cache_folder();

/// The folder with kerncheck's bin/, lib/ and share/, wherever it has been moved.
std::filesystem::path installed_folder();
/// Holds the bundled kernels. For a build that is not installed, it is the checkout.
std::filesystem::path data_folder();

}  // namespace kerncheck
