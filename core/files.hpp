#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace kerncheck {

/// Throws InputError if the file cannot be read or holds more than `max_mib` MiB.
std::string read_file(const std::filesystem::path& path, uintmax_t max_mib);

/// Creates the folder if need be. A reader sees the old contents or the new, never a part.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace kerncheck
