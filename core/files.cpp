#include "core/files.hpp"

#include <unistd.h>

#include <dlfcn.h>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <random>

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
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::filesystem::create_directories(folder, error);
  // Machines that share a folder may have the same process numbers.
  const std::filesystem::path draft =
      folder / fmt::format(".{:08x}{}", std::random_device()(), kDraftEnding);
  if (!error) {
    std::FILE* file = std::fopen(draft.c_str(), "wbx");
    if (!file || std::fwrite(contents.data(), 1, contents.size(), file) != contents.size() ||
        std::fflush(file) != 0 || fdatasync(fileno(file)) != 0)
      error.assign(errno, std::generic_category());
    if (file) std::fclose(file);
  }
  if (!error) std::filesystem::rename(draft, path, error);
  if (error) {
    unlink(draft.c_str());
    throw InputError("cannot write {}: {}", path.string(), error.message());
  }
}

std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder,
                                               std::string_view extension) {
  std::vector<std::filesystem::path> files;
  if (!is_directory(folder)) return files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::filesystem::path installed_folder() {
  Dl_info self{};
  dladdr(reinterpret_cast<const void*>(&installed_folder), &self);
  const bool is_program = self.dli_fname == std::string_view(program_invocation_name);
  return std::filesystem::canonical(is_program ? "/proc/self/exe" : self.dli_fname)
      .parent_path()
      .parent_path();
}

std::filesystem::path data_folder() {
  // In a build, that folder is a link into the checkout.
  return weakly_canonical(installed_folder() / "share/kerncheck/kernels").parent_path();
}

}  // namespace kerncheck
