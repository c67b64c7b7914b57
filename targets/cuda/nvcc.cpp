#include "targets/cuda/nvcc.hpp"

#include <unistd.h>

#include <array>
#include <cctype>
#include <csignal>
#include <cstdlib>
#include <iomanip>
#include <optional>
#include <ranges>
#include <sstream>

#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "targets/cuda/compile_cache.hpp"
#include "targets/process/child_process.hpp"

namespace kerncheck::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxCompilesOfChangingFiles = 3;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string flags_from_environment() {
  return environment("NVCC_PREPEND_FLAGS") + environment("NVCC_APPEND_FLAGS");
}

// The command, and all else that decides what nvcc does with its input. A flag may name a file of
// more flags.
std::string key_of(const std::vector<std::string>& command, const fs::path& folder) {
  std::vector<fs::path> named;
  for (const std::string& word : command | std::views::drop(1))
    named.push_back(folder / word.substr(word.find('=') + 1));
  return fmt::format("{}\n{} {}\n{}\n{}\n{}\n", join(command, "\n"),
                     file_size(fs::path(command[0])),
                     last_write_time(fs::path(command[0])).time_since_epoch().count(),
                     folder.string(), join(content_hashes(named)), flags_from_environment());
}

CommandResult run_nvcc(std::vector<std::string> command, const std::vector<std::string>& more,
                       const fs::path& folder) {
  command.insert(command.end(), more.begin(), more.end());
  CommandResult result = run_command(command, folder);
  // When ptxas refuses a kernel, nvcc exits with 255.
  if (result.status > 128 && result.status < 128 + NSIG)
    throw Unsupported("nvcc was stopped by signal {}", result.status - 128);
  return result;
}

// The user's files among those that the preprocessor's line markers name.
std::vector<fs::path> files_named_in(const std::string& preprocessed, const fs::path& folder) {
  std::set<std::string> names;
  std::istringstream lines(preprocessed);
  for (std::string line; std::getline(lines, line);) {
    std::string name;
    int number = 0;
    if (line.starts_with("# ") &&
        std::istringstream(line.substr(2)) >> number >> std::quoted(name) && number == 1)
      names.insert(name);
  }
  const std::vector<std::string> toolkit = toolkit_folders();
  std::vector<fs::path> files;
  for (const std::string& name : names) {
    std::error_code ignored;
    const std::string path = weakly_canonical(folder / name, ignored);
    if (std::ranges::none_of(toolkit,
                             [&](const std::string& own) { return path.starts_with(own); }))
      files.emplace_back(path);
  }
  return files;
}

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

std::vector<std::string> toolkit_folders() {
  return {find_nvcc().parent_path().parent_path() / "", "/usr/include/", "/usr/lib/"};
}

Compilation compile(const std::string& text, const std::vector<std::string>& flags,
                    const fs::path& folder, const char* phase) {
  // Beside PyTorch, pip's headers are of a later minor version than its nvcc.
  std::vector<std::string> command{find_nvcc(), "-lineinfo",
                                   "-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK"};
  command.insert(command.end(), flags.begin(), flags.end());
  const ScratchFolder scratch;
  const fs::path source = scratch.path / "kerncheck_probe.cu", output = scratch.path / "output";
  write_file(source, text);
  Compilation result;
  const auto run = [&](const char* until) {
    const CommandResult ran = run_nvcc(command, {until, source, "-o", output}, folder);
    if (ran.status != 0) result.diagnostics = ran.output;
    return ran.status == 0 ? read_file(output, kMaxPtxMib) : "";
  };
  const auto preprocess = [&] {
    return replace_all(run("-E"), scratch.path.string(), "/dev/null");
  };

  // A file may be saved while nvcc runs. Then it is not known which version was compiled.
  std::string before = preprocess();
  for (int attempt = 0; attempt < kMaxCompilesOfChangingFiles && !before.empty(); ++attempt) {
    const std::vector<fs::path> files = files_named_in(before, folder);
    result.inputs = content_hashes(files);
    const std::string key = key_of(command, folder) + before;
    const std::optional<std::string> known = find_in_cache(key);
    result.ptx = known ? *known : run(phase);
    if (known || result.ptx.empty()) break;
    if (content_hashes(files) == result.inputs) {
      // Text that holds the time of day differs every time, and is not kept.
      if (preprocess() == before) add_to_cache(key, result.ptx);
      break;
    }
    before = preprocess();
    result.ptx.clear();
    if (!before.empty()) result.diagnostics = "its files kept changing while nvcc read them";
  }
  if (const std::string more = flags_from_environment(); !more.empty())
    result.inputs.insert(stable_hash(more));
  return result;
}

Assembly assemble(const std::string& ptx, const std::string& entry,
                  const std::vector<std::string>& flags, const fs::path& folder) {
  std::vector<std::string> command{find_nvcc(), "-cubin", "-Xptxas=-v,--entry=" + entry};
  // The input is PTX, whatever language the flags give the source.
  for (auto flag = flags.begin(); flag < flags.end(); ++flag) {
    if (*flag == "-x" || *flag == "--x") {
      flag += flag + 1 < flags.end() ? 1 : 0;
    } else if (!flag->starts_with("-x=") && !flag->starts_with("--x=")) {
      command.push_back(*flag);
    }
  }
  const std::string key = key_of(command, folder) + ptx;
  std::optional<std::string> said = find_in_cache(key);
  if (!said) {
    const ScratchFolder scratch;
    write_file(scratch.path / "kernel.ptx", ptx);
    const CommandResult ran = run_nvcc(
        command, {scratch.path / "kernel.ptx", "-o", scratch.path / "kernel.cubin"}, folder);
    said = replace_all(ran.output, scratch.path.string() + "/kernel.ptx", "PTX");
    if (ran.status != 0) {
      std::string errors;
      std::istringstream lines(*said);
      for (std::string line; std::getline(lines, line);) {
        if (!line.starts_with("ptxas info") && !line.starts_with(' ')) errors += '\n' + line;
      }
      return {errors.empty() ? fmt::format("it exited with status {}", ran.status)
                             : errors.substr(1)};
    }
    add_to_cache(key, *said);
  }
  constexpr std::string_view kBeforeRegisters = ": Used ";
  const size_t at = said->find(kBeforeRegisters);
  return {"", at == std::string::npos ? 0 : std::stoi(said->substr(at + kBeforeRegisters.size()))};
}

}  // namespace kerncheck::cuda
