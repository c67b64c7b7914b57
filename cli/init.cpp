// `kerncheck init`: drafts a target file from a kernel's source.

#include "cli/commands.hpp"
#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "reports/terminal.hpp"
#include "targets/python/packet.hpp"

namespace kerncheck::cli {

int init(const Options& options) {
  namespace fs = std::filesystem;
  const fs::path source = options.targets.at(0);
  const fs::path extension = source.extension();
  if (extension != ".cu" && extension != ".cuh" && extension != ".py")
    throw InputError("init takes a .cu, .cuh or .py file, not {}", source.string());
  if (!is_regular_file(source)) throw InputError("there is no file {}", source.string());
  const fs::path folder = options.out;
  const python::Packet reply =
      options.setup.interpreter->ask({{{"action", "draft"},
                                       {"file", source.string()},
                                       {"kernel", options.kernel},
                                       {"into", absolute(folder / ".").string()}}});
  int written = 0;
  for (const auto& [name, text] : reply.sound(source).at("drafts").items()) {
    const fs::path file = folder / (name + ".toml");
    const bool is_new = !exists(symlink_status(file));
    if (is_new) write_file(file, text.get<std::string>());
    fmt::print("{} {}\n", is_new ? "wrote" : "kept the existing", printable(file));
    written += is_new ? 1 : 0;
  }
  if (written == 0) throw InputError("nothing was written; name another folder with --out");
  fmt::print("Fill in each TODO, and then run fuzz on the file.\n");
  return 0;
}

}  // namespace kerncheck::cli
