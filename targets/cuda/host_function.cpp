#include "targets/cuda/host_function.hpp"

#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "targets/cuda/nvcc.hpp"
#include "targets/file/values.hpp"
#include "targets/python/python_target.hpp"
#include "targets/virtual_gpu/environment.hpp"
#include "targets/wrapped_target.hpp"

namespace kerncheck::cuda {
namespace {

// Follows the user's source, and gives their function one shape of call.
// python/kerncheck/standalone/calls.py makes that call.
constexpr std::string_view kCaller = R"(
#include <cstdio>
#include <type_traits>
#include <utility>
namespace kerncheck_caller {
struct kc_value { void* kc_address; long long kc_bytes, kc_integer; double kc_real; long long kc_is_real; };
template <class kc_T> constexpr long long kc_size_of() {
  if constexpr (std::is_arithmetic_v<kc_T> && !std::is_same_v<kc_T, char>) return sizeof(kc_T); else return 0;
}
template <class kc_T> kc_T kc_convert(const kc_value& kc_v, size_t kc_i, char* kc_error) {
  if constexpr (std::is_pointer_v<kc_T>) {
    const long long kc_size = kc_size_of<std::remove_cv_t<std::remove_pointer_t<kc_T>>>();
    if (!kc_v.kc_bytes && kc_v.kc_integer) std::sprintf(kc_error, "argument %zu is a number, and the function takes a pointer", kc_i + 1);
    if (kc_v.kc_bytes > 0 && kc_size && kc_size != kc_v.kc_bytes) std::sprintf(kc_error, "argument %zu has elements of %lld bytes, and the function takes %lld", kc_i + 1, kc_v.kc_bytes, kc_size);
    return (kc_T)kc_v.kc_address;
  } else if constexpr (std::is_integral_v<kc_T> || std::is_enum_v<kc_T>) {
    if (kc_v.kc_is_real) std::sprintf(kc_error, "argument %zu is no integer, and the function takes one", kc_i + 1);
    return (kc_T)kc_v.kc_integer;
  } else {
    if (kc_v.kc_is_real < 0) std::sprintf(kc_error, "argument %zu is a tensor, and the function takes a number", kc_i + 1);
    return kc_T(kc_v.kc_real);
  }
}
template <class kc_R, class... kc_P, size_t... kc_I>
int kc_call(kc_R (*kc_f)(kc_P...), const kc_value* kc_v, char* kc_error, std::index_sequence<kc_I...>) {
  static_assert(sizeof...(kc_P) == sizeof...(kc_I), "args must have one entry for each parameter of the function");
  (kc_convert<std::decay_t<kc_P>>(kc_v[kc_I], kc_I, kc_error), ...);
  if (*kc_error) return 0;
  if constexpr (std::is_same_v<kc_R, cudaError_t>) return kc_f(kc_convert<std::decay_t<kc_P>>(kc_v[kc_I], kc_I, kc_error)...);
  else return kc_f(kc_convert<std::decay_t<kc_P>>(kc_v[kc_I], kc_I, kc_error)...), 0;
}
}
extern "C" const int kerncheck_stream_place = STREAM_PLACE;
extern "C" int kerncheck_call(const kerncheck_caller::kc_value* kc_v, char* kc_error) {
  return kerncheck_caller::kc_call(&FUNCTION, kc_v, kc_error, std::make_index_sequence<COUNT>());
}
)";

// Keeps the library for as long as the worker may load it.
class HostFunctionTarget : public WrappedTarget {
 public:
  HostFunctionTarget(std::unique_ptr<Target> inner, std::unique_ptr<ScratchFolder> folder,
                     std::set<uint64_t> inputs)
      : WrappedTarget(inner->file(), nullptr),
        folder_(std::move(folder)),
        inputs_(std::move(inputs)) {
    inner_ = std::move(inner);
  }

  [[nodiscard]] std::string specialisation(const Case& /*test*/) const override { return ""; }
  [[nodiscard]] std::set<uint64_t> compiler_inputs() const override { return inputs_; }
  Outcome run(const Case& test, int patience) override { return inner_->run(test, patience); }

 private:
  std::unique_ptr<ScratchFolder> folder_;
  std::set<uint64_t> inputs_;
};

class HostFunction : public CodeSection {
 public:
  HostFunction(const TomlValue& value, const std::filesystem::path& folder)
      : source_(existing_file(value.at("source"), folder / value.at("source").text())),
        function_(value.at("function").text()),
        where_(value.at("function").where()),
        args_(read_settings(value.at("args"))) {
    if (const TomlValue* arch = value.find("arch"))
      arch_ = in_context(arch->where(), [&] { return virtual_gpu::parse_arch(arch->text()); });
    if (const TomlValue* flags = value.find("flags")) {
      for (const TomlValue& flag : flags->list()) flags_.push_back(flag.text());
    }
    count_ = args_.size();
    if (const auto stream = std::ranges::find(args_, "stream", &FormulaSetting::text);
        stream != args_.end()) {
      stream_place_ = stream - args_.begin();
      args_.erase(stream);
    }
  }

  [[nodiscard]] std::unique_ptr<Target> open(
      TargetFile file, DeviceChoice device,
      const std::shared_ptr<python::Interpreter>& interpreter) const override {
    if (device == DeviceChoice::gpu)
      throw Unsupported(
          "a host function runs only on the virtual GPU; `repro --emit` writes a script for a real "
          "one");
    for (const TensorSpec& spec : file.domain.tensors) {
      if (spec.assigned && std::ranges::count(args_, spec.name, &FormulaSetting::text) == 0)
        throw InputError("{}: the output {} is not in args, so the function cannot write it",
                         where_, spec.name);
    }
    // The runtime and cuBLAS are already in the worker.
    std::vector<std::string> flags = flags_;
    std::erase_if(flags, [](const std::string& flag) {
      return flag.starts_with("-lcublas") || flag.starts_with("-lcuda");
    });
    flags.insert(flags.end(), {fmt::format("-arch=compute_{}{}", arch_, arch_ == 90 ? "a" : ""),
                               "-cudart=none", "-cudadevrt=none", "-Xcompiler=-fPIC,-g1"});
    const Compilation built = compile(caller_text(), flags, file.path.parent_path(), "-shared");
    if (built.ptx.empty())
      throw InputError("{}: nvcc cannot build a call of {}:\n{}", where_, function_,
                       built.diagnostics);
    auto folder = std::make_unique<ScratchFolder>();
    write_file(folder->path / "function.so", built.ptx);
    const PythonSection section{.function = (folder->path / "function.so:kerncheck_call").string(),
                                .arrays = "ctypes",
                                .args = args_,
                                .where = where_};
    return std::make_unique<HostFunctionTarget>(
        python::open_function(section, std::move(file), DeviceChoice::virtual_gpu, interpreter),
        std::move(folder), built.inputs);
  }

  [[nodiscard]] std::filesystem::path source_file() const override { return source_; }
  [[nodiscard]] std::optional<int> virtual_arch() const override { return arch_; }
  [[nodiscard]] std::map<std::string, std::string> versions() const override {
    return {{"nvcc", nvcc_version()}};
  }

  [[nodiscard]] std::string standalone_program(const TargetFile& file, const Finding& finding,
                                               const std::function<ExpectedOutputs()>& expected,
                                               const std::filesystem::path& path) const override {
    return python::write_script({{"cuda", caller_text()},
                                 {"flags", flags_},
                                 {"args", python::script_arguments(args_, finding.test)}},
                                file, finding, expected(), path);
  }

 private:
  [[nodiscard]] std::string caller_text() const {
    const std::string numbered = replace_all(
        replace_all(std::string(kCaller), "STREAM_PLACE", std::to_string(stream_place_)), "COUNT",
        std::to_string(count_));
    return fmt::format("#include \"{}\"\n#line 1 \"kerncheck-caller\"{}", source_,
                       replace_all(numbered, "FUNCTION", function_));
  }

  std::string source_, function_, where_;
  std::vector<FormulaSetting> args_;  // But for the stream.
  std::vector<std::string> flags_;
  size_t count_ = 0;
  ptrdiff_t stream_place_ = -1;
  int arch_ = 80;
};

}  // namespace

std::shared_ptr<const CodeSection> read_host_function(const TomlValue& section,
                                                      const std::filesystem::path& folder) {
  section.allow_keys({"source", "function", "flags", "arch", "args"});
  return std::make_shared<HostFunction>(section, folder);
}

}  // namespace kerncheck::cuda
