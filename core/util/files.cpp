#include "core/util/files.hpp"

#include <unistd.h>

#include <dlfcn.h>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <numeric>
#include <random>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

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

std::set<uint64_t> content_hashes(const std::vector<std::filesystem::path>& files) {
  constexpr uintmax_t kMaxCodeMib = 4096;
  std::set<uint64_t> hashes;
  for (const std::filesystem::path& file : files) {
    if (std::error_code ignored; !is_regular_file(file, ignored)) continue;
    std::string text = read_file(file, kMaxCodeMib);
    std::erase(text, '\r');
    hashes.insert(stable_hash(text));
  }
  return hashes;
}

std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;  // As in Linux.
  std::error_code ignored;
  for (int links = 0; is_symlink(path, ignored); ++links) {
    if (links == kMaxLinks)
      throw InputError("{} is a link that leads back to itself", path.string());
    path = path.parent_path() / read_symlink(path);
  }
  return path;
}

std::optional<std::filesystem::path> find_around(const std::filesystem::path& folder,
                                                 const std::filesystem::path& moved) {
  const std::filesystem::path whole = moved.relative_path();
  std::error_code ignored;
  for (auto above = weakly_canonical(absolute(folder)); above.has_relative_path();
       above = above.parent_path()) {
    for (auto first = whole.begin(); first != whole.end(); ++first) {
      auto file = std::accumulate(first, whole.end(), above, std::divides());
      if (is_regular_file(file, ignored)) return file;
    }
  }
  return std::nullopt;
}

void write_file(const std::filesystem::path& given, std::string_view contents) {
  const std::filesystem::path path = follow_links(given);
  std::error_code error;
  const std::filesystem::file_status before = status(path, error);
  if (exists(before) && !is_regular_file(before))
    throw InputError("cannot write {}: it is not an ordinary file", given.string());
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::filesystem::create_directories(folder, error);
  // Machines that share a folder may have the same process numbers.
  const std::filesystem::path temporary =
      folder / fmt::format(".{:08x}{}", std::random_device()(), kDraftEnding);
  if (!error) {
    std::FILE* file = std::fopen(temporary.c_str(), "wbx");
    if (!file || std::fwrite(contents.data(), 1, contents.size(), file) != contents.size() ||
        std::fflush(file) != 0 || fdatasync(fileno(file)) != 0)
      error.assign(errno, std::generic_category());
    if (file) std::fclose(file);
  }
  if (std::error_code ignored; !error && exists(before))
    permissions(temporary, before.permissions(), ignored);
  if (!error) std::filesystem::rename(temporary, path, error);
  if (error) {
    unlink(temporary.c_str());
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

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "kerncheck-XXXXXX";
  if (!mkdtemp(name.data())) throw InputError("cannot create {}", name);
  path = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

std::filesystem::path cache_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache && *cache)
    return std::filesystem::path(cache) / "kerncheck";
  if (const char* home = std::getenv("HOME"); home && *home)
    return std::filesystem::path(home) / ".cache/kerncheck";
  return std::filesystem::temp_directory_path() / fmt::format("kerncheck-{}", getuid());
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
