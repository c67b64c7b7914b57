#include "targets/python/link.hpp"

#include <memory>

#include "core/error.hpp"
#include "targets/process.hpp"

namespace kerncheck::python {
namespace {

constexpr const char* kOwnPython = KERNCHECK_DATA_DIR "/.venv/bin/python";
constexpr const char* kPackage = KERNCHECK_DATA_DIR "/python";
constexpr const char* kVersions = KERNCHECK_DATA_DIR "/scripts/constraints.txt";
// This build's package goes first, since the two sides must speak the same protocol.
constexpr const char* kStart =
    "import sys; sys.path.insert(0, sys.argv[1]); from kerncheck.worker import main; "
    "main(int(sys.argv[2]))";

std::string last_line(std::string text) {
  text.erase(text.find_last_not_of('\n') + 1);
  return text.substr(text.rfind('\n') + 1);
}

}  // namespace

std::string chosen_python(const std::string& executable) {
  if (!executable.empty()) return executable;
  return std::filesystem::exists(kOwnPython) ? kOwnPython : "python3";
}

Link start_worker(const std::string& executable) {
  const auto worker = std::make_shared<Child>([&](const Channel& parent) {
    become({executable, "-c", kStart, kPackage, std::to_string(parent.inheritable())});
  });
  if (!worker->receive()) {
    worker->finish();
    throw InputError(
        "cannot start a worker with {}, which needs Python 3.11 or later with numpy and ml_dtypes: "
        "{}",
        executable, last_line(worker->output()));
  }
  return [worker](const std::string& request) {
    worker->send(0, request);
    std::optional<Message> reply = worker->receive();
    if (!reply) throw Unsupported("the Python worker has ended: {}", last_line(worker->output()));
    return std::move(reply->body);
  };
}

bool install_framework(const std::string& executable, const std::string& package) {
  if (executable != kOwnPython) return false;
  fmt::print(stderr, "kerncheck: installing Python packages: {}\n", package);
  const CommandResult result =
      run_command({executable, "-m", "pip", "install", "-c", kVersions, package}, ".");
  if (result.status != 0)
    throw Unsupported("cannot install {}: {}", package, last_line(result.output));
  return true;
}

}  // namespace kerncheck::python
