#include "targets/file/generated_file.hpp"

#include <fstream>

#include "core/util/files.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

constexpr std::string_view kHeading = "# Written by kerncheck, and replaced by its next run, in ";

std::string heading_for(const std::filesystem::path& file) {
  std::string folder = weakly_canonical(absolute(file)).parent_path();
  std::erase_if(folder, [](unsigned char c) { return c < ' ' || c > '~'; });
  return std::string(kHeading) + folder;
}

std::string first_line(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

}  // namespace

std::filesystem::path write_generated_target(std::filesystem::path folder, const std::string& name,
                                             const std::string& text) {
  const std::string file = name + ".toml";
  while (exists(folder / file) && !first_line(folder / file).starts_with(kHeading))
    folder /= "generated";
  write_file(folder / file, heading_for(folder / file) + '\n' + text);
  return folder / file;
}

void follow_generated_target(TomlValue& root, const std::filesystem::path& path) {
  const std::string heading = first_line(path);
  if (!heading.starts_with(kHeading) || heading == heading_for(path)) return;
  for (TomlValue& section : root.children) {
    for (TomlValue& setting : section.children) {
      std::string& text = setting.string_value;
      if (!text.starts_with('/')) continue;
      const size_t end = setting.key == "function" ? text.rfind(':') : text.size();
      if (const auto found = find_around(absolute(path).parent_path(), text.substr(0, end)))
        text.replace(0, end, *found);
    }
  }
}

}  // namespace kerncheck
