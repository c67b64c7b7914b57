#include "core/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "core/error.hpp"

namespace kerncheck {

std::string read_file(const std::filesystem::path& path, uintmax_t max_mib) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw InputError("cannot read {}: {}", path.string(), error.message());
  if (size > max_mib << 20) {
    throw InputError("{} is larger than the limit of {} MiB", path.string(), max_mib);
  }
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary)
           .read(contents.data(), static_cast<std::streamsize>(size))) {
    throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  }
  return contents;
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path(), error);
  const std::filesystem::path draft = fmt::format("{}.{}.tmp", path.string(), getpid());
  if (!error) {
    std::ofstream file(draft, std::ios::binary);
    file << contents;
    file.close();
    if (file) {
      std::filesystem::rename(draft, path, error);
    } else {
      error.assign(errno, std::generic_category());
    }
  }
  if (error) {
    unlink(draft.c_str());
    throw InputError("cannot write {}: {}", path.string(), error.message());
  }
}

}  // namespace kerncheck
