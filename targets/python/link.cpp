#include "targets/python/link.hpp"

#include <cstdlib>
#include <memory>

#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "targets/process/child_process.hpp"
#include "targets/virtual_gpu/environment.hpp"

namespace kerncheck::python {
namespace {

// This build's two packages are loaded by their paths, since the two sides must speak the same
// protocol, and their neighbours may be another Python's packages.
constexpr const char* kStart =
    "import sys, importlib.util as u\n"
    "for name in 'kerncheck_guest', 'kerncheck':\n"
    "  s = u.spec_from_file_location(name, sys.argv[1] + name[9:] + '/__init__.py')\n"
    "  sys.modules[name] = m = u.module_from_spec(s); s.loader.exec_module(m)\n"
    "from kerncheck.worker import main; main(int(sys.argv[2]))";

std::filesystem::path checkouts_python() { return data_folder() / ".venv/bin/python"; }

std::string last_line(std::string text) {
  text.erase(text.find_last_not_of('\n') + 1);
  return text.substr(text.rfind('\n') + 1);
}

}  // namespace

std::string chosen_python(const std::string& executable) {
  if (!executable.empty()) return executable;
  if (const char* named = std::getenv("KERNCHECK_PYTHON"); named && *named) return named;
  return exists(checkouts_python()) ? checkouts_python() : "python3";
}

std::filesystem::path package_folder() {
  std::filesystem::path among_data = data_folder() / "python/kerncheck";
  if (exists(among_data)) return among_data;
  // The bindings lie in the package itself, and a wheel's command one folder further down.
  const std::filesystem::path around_bindings = installed_folder() / "kerncheck";
  return exists(around_bindings) ? around_bindings : installed_folder();
}

Worker start_worker(const std::string& executable, std::optional<int> arch) {
  const auto gpu =
      arch ? std::make_shared<virtual_gpu::Environment>(runtime::Settings{.arch = *arch}) : nullptr;
  const auto worker = std::make_shared<ChildProcess>([&](const Channel& parent) {
    if (gpu) gpu->apply();
    become({executable, "-c", kStart, package_folder(), std::to_string(parent.inheritable())});
  });
  const std::optional<Message> greeting = worker->receive();
  if (!greeting) {
    worker->finish();
    throw InputError(
        "cannot start a worker with {}, which needs Python 3.11 or later with numpy and ml_dtypes: "
        "{}",
        executable, last_line(worker->output()));
  }
  const auto link = [gpu, worker](const std::string& request) {
    worker->send(0, request);
    std::optional<Message> reply = worker->receive();
    if (!reply) throw Unsupported("the Python worker has ended: {}", last_line(worker->output()));
    return std::move(reply->body);
  };
  return {link, BatchMemory(greeting->body)};
}

bool install_framework(const std::string& executable, const std::string& package) {
  if (executable != checkouts_python()) return false;
  fmt::print(stderr, "kerncheck: installing Python packages: {}\n", package);
  const CommandResult result = run_command({executable, "-m", "pip", "install", "-c",
                                            data_folder() / "scripts/constraints.txt", package},
                                           ".");
  if (result.status != 0)
    throw Unsupported("cannot install {}: {}", package, last_line(result.output));
  return true;
}

}  // namespace kerncheck::python
