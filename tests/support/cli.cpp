#include "tests/support/cli.hpp"

#include <nlohmann/json.hpp>

#include "core/results/codec.hpp"
#include "core/util/files.hpp"

namespace kerncheck {

std::string source_path(const std::string& relative) { return SOURCE_DIR "/" + relative; }
std::string kerncheck_binary() { return BUILD_DIR "/bin/kerncheck"; }
std::string fake_driver_folder() { return BUILD_DIR "/fake_cuda"; }

std::vector<std::string> targets_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(source_path(folder))) {
    if (entry.path().extension() == ".toml") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

void Cli::SetUp() {
  std::string name = std::filesystem::temp_directory_path() / "kerncheck-test-XXXXXX";
  folder = mkdtemp(name.data());
  setenv("XDG_CACHE_HOME", SOURCE_DIR "/build/cache", 1);
}

CommandResult Cli::run(std::vector<std::string> args) const {
  const bool runs_cases = !args.empty() && (args[0] == "fuzz" || args[0] == "conform");
  if (runs_cases && std::ranges::count(args, "--device") == 0)
    args.insert(args.end(), {"--device", "cpu"});
  args.insert(args.begin(), kerncheck_binary());
  return run_command(args, folder);
}

CommandResult Cli::fuzz(const std::string& target, int runs,
                        const std::vector<std::string>& more) const {
  std::vector<std::string> args{"fuzz", target, "--runs", std::to_string(runs), "--seed", "1"};
  args.insert(args.end(), more.begin(), more.end());
  return run(args);
}

void Cli::write(const std::string& name, const std::string& contents) const {
  write_file(folder / name, contents);
}

std::string Cli::read(const std::string& name) const { return read_file(folder / name, 64); }

std::string Cli::report(const std::string& pointer) const {
  return nlohmann::json::parse(read("out/report.json"))
      .at(nlohmann::json::json_pointer(pointer))
      .dump();
}

std::string Cli::finding_file(int index) const {
  const std::string quoted = report("/targets/0/findings/" + std::to_string(index) + "/file");
  return "out/" + quoted.substr(1, quoted.size() - 2);
}

std::vector<Finding> Cli::findings() const {
  std::vector<Finding> result(nlohmann::json::parse(report("/targets/0/findings")).size());
  for (int i = 0; Finding & finding : result) finding = load_finding(folder / finding_file(i++));
  return result;
}

}  // namespace kerncheck
