#include "runs/saved_findings.hpp"

#include "core/results/codec.hpp"
#include "core/util/files.hpp"

namespace kerncheck {

std::vector<std::filesystem::path> bundled_targets() {
  const std::filesystem::path folder = data_folder() / "kernels";
  std::vector<std::filesystem::path> files = files_under(folder, ".toml");
  std::erase_if(files,
                [&](const std::filesystem::path& file) { return file.parent_path() != folder; });
  return files;
}

std::filesystem::path bundled_corpus() { return data_folder() / "corpus"; }

std::vector<Finding> saved_findings(const std::filesystem::path& folder,
                                    const std::string& target) {
  std::vector<Finding> findings;
  for (const std::filesystem::path& file : files_under(folder, ".json")) {
    if (file.filename() == "report.json") continue;
    if (Finding saved = load_finding(file); saved.target_name == target)
      findings.push_back(std::move(saved));
  }
  return findings;
}

}  // namespace kerncheck
