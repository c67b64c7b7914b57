#pragma once

// Finds a Python interpreter, and starts the worker process in it.

#include <filesystem>
#include <functional>
#include <string>

#include "targets/python/batch_memory.hpp"

namespace kerncheck::python {

/// Sends a request to python/kerncheck/server.py, and returns its reply.
using ServerLink = std::function<std::string(const std::string& request)>;

/// `executable`, or else $KERNCHECK_PYTHON, the checkout's .venv, or python3.
std::string chosen_python(const std::string& executable);
/// Of the Python package. In a wheel, it is the package that holds everything else.
std::filesystem::path package_folder();

/// The two ways to a worker process.
struct Worker {
  ServerLink link;
  BatchMemory batches;
};

/// The worker starts now and ends with the link. It outlives a crash or a hang in
/// the user's code. A forked copy of this process may use the link while this one does not.
/// With `arch`, it is on a virtual GPU of that architecture.
Worker start_worker(const std::string& executable, std::optional<int> arch);

/// Installs a framework if `executable` is the checkout's own Python. Returns whether it did.
bool install_framework(const std::string& executable, const std::string& package);

}  // namespace kerncheck::python
