#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kerncheck {

/// Throws InputError if the file cannot be read or holds more than `max_mib` MiB.
std::string read_file(const std::filesystem::path& path, uintmax_t max_mib);

/// Creates the folder if need be. A reader sees the old contents or the new, never a part.
void write_file(const std::filesystem::path& path, std::string_view contents);
/// That of the hidden file which write_file fills first, and which only a kill can leave behind.
inline constexpr std::string_view kDraftEnding = ".kerncheck-draft";

/// At any depth, and sorted. None if the folder is not there.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder,
                                               std::string_view extension);

/// The folder with kerncheck's bin/, lib/ and share/, wherever it has been moved.
std::filesystem::path installed_folder();
/// Holds the bundled kernels. For a build that is not installed, it is the checkout.
std::filesystem::path data_folder();

}  // namespace kerncheck
