#include "targets/cuda/nvcc.hpp"

#include <unistd.h>

#include <array>
#include <cctype>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "targets/process.hpp"

namespace kerncheck::cuda {
namespace {

namespace fs = std::filesystem;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

fs::path cache_folder() {
  if (const auto cache = environment("XDG_CACHE_HOME"); !cache.empty())
    return fs::path(cache) / "kerncheck";
  if (const auto home = environment("HOME"); !home.empty())
    return fs::path(home) / ".cache/kerncheck";
  return fs::temp_directory_path() / fmt::format("kerncheck-{}", getuid());
}

std::string fingerprint(const fs::path& file) {
  if (!is_regular_file(file)) return "gone";
  return fmt::format("{:x}", std::hash<std::string>{}(read_file(file, kMaxPtxMib)));
}

// The prerequisites in a make rule.
std::vector<std::string> included_files(const std::string& rule) {
  std::vector<std::string> files(1);
  for (size_t i = rule.find(": ") + 1; i < rule.size(); ++i) {
    const bool escaped = rule[i] == '\\' && i + 1 < rule.size();
    const char c = rule[escaped ? ++i : i];
    if (c == '\n' || (!escaped && std::isspace(static_cast<unsigned char>(c)))) {
      files.emplace_back();
    } else {
      files.back() += c;
    }
  }
  std::erase(files, "");
  return files;
}

// An entry is a line for each included file, an empty line, and the PTX.
std::optional<std::string> read_entry(const fs::path& path) {
  if (!is_regular_file(path)) return std::nullopt;
  const std::string entry = read_file(path, kMaxPtxMib);
  const size_t end = entry.find("\n\n");
  if (end == std::string::npos) return std::nullopt;
  std::istringstream lines(entry.substr(0, end));
  for (std::string hash, file; lines >> hash >> std::ws && std::getline(lines, file);) {
    // A name that was misread would be gone both times, and prove nothing.
    if (hash == "gone" || fingerprint(file) != hash) return std::nullopt;
  }
  return entry.substr(end + 2);
}

struct ScratchFolder {
  fs::path path;

  ScratchFolder() {
    std::string name = fs::temp_directory_path() / "kerncheck-XXXXXX";
    if (!mkdtemp(name.data())) throw InputError("cannot create {}", name);
    path = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

}  // namespace

fs::path find_nvcc() {
  // A wheel brings NVIDIA's, which lies beside it among Python's packages.
  std::istringstream folders(environment("PATH") + ':' +
                             (installed_folder().parent_path() / "nvidia/cu13/bin").string());
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path nvcc = fs::path(folder) / "nvcc";
    if (access(nvcc.c_str(), X_OK) == 0) return canonical(nvcc);
  }
  throw Unsupported(
      "nvcc is not on PATH, and a .cu file needs it; the wheel and scripts/kerncheck install it");
}

std::string nvcc_version() {
  const std::string version = run_command({find_nvcc(), "--version"}, ".").output;
  const size_t at = std::min(version.find("release"), version.size());
  return version.substr(at, version.find('\n', at) - at);
}

std::string describe_nvcc() { return fmt::format("{} ({})", find_nvcc().string(), nvcc_version()); }

Compilation compile(const std::string& text, const std::vector<std::string>& flags,
                    const fs::path& folder) {
  const fs::path nvcc = find_nvcc();
  // Beside PyTorch, pip's headers are of a later minor version than its nvcc.
  std::vector<std::string> command{nvcc, "-ptx", "-lineinfo",
                                   "-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK"};
  command.insert(command.end(), flags.begin(), flags.end());
  const std::string key =
      fmt::format("{}\n{}\n{}\n{} {}\n{}", text, join(command, "\n"), folder.string(),
                  file_size(nvcc), last_write_time(nvcc).time_since_epoch().count(),
                  join(std::array{"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH",
                                  "CPLUS_INCLUDE_PATH"},
                       "\n", environment));
  const fs::path entry = cache_folder() / fmt::format("{:016x}.ptx", stable_hash(key));
  if (auto ptx = read_entry(entry)) return {std::move(*ptx)};

  const ScratchFolder scratch;
  const fs::path source = scratch.path / "kerncheck_probe.cu";
  write_file(source, text);
  command.insert(command.end(),
                 {source, "-o", scratch.path / "out.ptx", "-MD", "-MF", scratch.path / "out.d"});
  const CommandResult result = run_command(command, folder);
  if (result.status > 128) throw Unsupported("nvcc was stopped by signal {}", result.status - 128);
  if (result.status != 0) return {"", result.output};

  std::string manifest;
  for (const std::string& name : included_files(read_file(scratch.path / "out.d", kMaxPtxMib))) {
    const fs::path file = folder / name;
    // nvcc lists the name in a #line directive as if it were a file.
    const bool is_label = text.find(fmt::format("#line 1 \"{}\"", name)) != std::string::npos;
    if (file != source && !is_label)
      manifest += fmt::format("{} {}\n", fingerprint(file), file.string());
  }
  Compilation compilation{read_file(scratch.path / "out.ptx", kMaxPtxMib)};
  write_file(entry, manifest + '\n' + compilation.ptx);
  return compilation;
}

}  // namespace kerncheck::cuda
