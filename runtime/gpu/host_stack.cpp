#include "runtime/gpu/host_stack.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <filesystem>
#include <string_view>

namespace kerncheck::runtime {
namespace {

constexpr int kMaxNativeCalls = 24;
constexpr size_t kMaxPythonCalls = 8;

// A function of Python's stable interface, which is null in any other program.
template <class Signature>
Signature* python_function(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

bool is_plumbing(std::string_view file) {
  return file.starts_with('<') ||
         std::ranges::any_of(std::array{"/torch/", "/triton/", "/jax/", "/_pytest/", "/pluggy/",
                                        "/pytest/", "/kerncheck_guest/", "/xdist/", "/execnet/"},
                             [&](const char* package) {
                               return file.find(package) != std::string_view::npos &&
                                      file.find("-packages/") != std::string_view::npos;
                             }) ||
         file.find("/kerncheck_guest/") != std::string_view::npos;
}

std::vector<Frame> python_calls() {
  static const auto is_running = python_function<int()>("Py_IsInitialized");
  static const auto own_state = python_function<void*()>("PyGILState_GetThisThreadState");
  static const auto lock = python_function<int()>("PyGILState_Ensure");
  static const auto unlock = python_function<void(int)>("PyGILState_Release");
  static const auto top_frame = python_function<void*()>("PyEval_GetFrame");
  static const auto line_of = python_function<int(void*)>("PyFrame_GetLineNumber");
  static const auto code_of = python_function<void*(void*)>("PyFrame_GetCode");
  static const auto caller_of = python_function<void*(void*)>("PyFrame_GetBack");
  static const auto attribute =
      python_function<void*(void*, const char*)>("PyObject_GetAttrString");
  static const auto encode = python_function<void*(void*)>("PyUnicode_EncodeFSDefault");
  static const auto bytes_of = python_function<const char*(void*)>("PyBytes_AsString");
  static const auto keep = python_function<void(void*)>("Py_IncRef");
  static const auto drop = python_function<void(void*)>("Py_DecRef");
  static const auto has_error = python_function<void*()>("PyErr_Occurred");
  if (!caller_of || is_running() == 0 || !own_state()) return {};

  const auto text = [](void* code, const char* name) {
    void* value = attribute(code, name);
    void* bytes = encode(value);
    std::string copy = bytes ? bytes_of(bytes) : "";
    drop(bytes);
    drop(value);
    return copy;
  };
  std::vector<Frame> calls;
  const int state = lock();
  void* frame = has_error() ? nullptr : top_frame();
  keep(frame);
  while (frame && calls.size() < kMaxPythonCalls) {
    void* code = code_of(frame);
    if (std::string file = text(code, "co_filename"); !is_plumbing(file))
      calls.push_back({std::move(file), line_of(frame), text(code, "co_name")});
    drop(code);
    drop(std::exchange(frame, caller_of(frame)));
  }
  drop(frame);
  unlock(state);
  return calls;
}

}  // namespace

HostStack HostStack::capture(bool with_python) {
  Calls calls{std::vector<void*>(kMaxNativeCalls),
              with_python ? python_calls() : std::vector<Frame>{}};
  calls.native.resize(backtrace(calls.native.data(), kMaxNativeCalls));
  HostStack stack;
  stack.calls_ = std::make_shared<const Calls>(std::move(calls));
  return stack;
}

std::vector<Frame> HostStack::frames() const {
  if (!calls_) return {};
  std::vector<Frame> frames;
  for (void* address : calls_->native) {
    Dl_info found{};
    link_map* object = nullptr;
    if (dladdr1(address, &found, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) continue;
    std::error_code ignored;
    const std::string file = std::filesystem::canonical(
        *object->l_name != 0 ? object->l_name : "/proc/self/exe", ignored);
    // What is left of the stack is the interpreter's, and Python's own frames say more.
    if (std::filesystem::path(file).filename().string().find("python") != std::string::npos &&
        file.find("cpython-") == std::string::npos)
      break;
    // The address is that of the instruction after the call.
    frames.push_back(
        {.file = file, .offset = reinterpret_cast<uintptr_t>(address) - object->l_addr - 1});
  }
  frames.insert(frames.end(), calls_->python.begin(), calls_->python.end());
  return frames;
}

}  // namespace kerncheck::runtime
