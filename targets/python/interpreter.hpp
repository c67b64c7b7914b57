#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include <nlohmann/json_fwd.hpp>
#include <utility>

#include "core/results/outcome.hpp"
#include "targets/python/link.hpp"

namespace kerncheck::python {

/// Names a user's Python function, with all that the worker needs to import and call it.
struct FunctionRef {
  std::string name;              ///< "module:name" or "file.py:name"
  std::filesystem::path folder;  ///< Modules are looked for here first.
  std::string arrays;            ///< Empty until it is known.
  std::string device = "cpu";    ///< Or "gpu" or "virtual", or "auto" until it is known.
  std::string where;             ///< For errors.
  std::string partner;           ///< The framework to try first, if its code names none.
  Limits limits;
  bool is_reference = false;
  int arch = 0;  ///< Of the virtual GPU, once the device is known to be that.
};

/// A tensor that is passed to a Python function. Unless `may_change` is set, a write to it is a
/// defect.
struct TensorArgument {
  std::string name;
  const TensorSlice* slice;
  bool may_change;
};
using Argument = std::variant<TensorArgument, int64_t, double>;

/// What the worker reports on importing a function: its parameters, and the line that defines it.
struct LoadedFunction {
  std::vector<std::string> parameters;  ///< Those with no default.
  Site site;
  bool takes_gradients = false;  ///< An upstream gradient of each result follows the parameters.
};

/// A reference function as spec text, made by calling it on symbolic arrays of one case's sizes.
struct TracedSpec {
  std::string spec;
  Outputs constants;
  std::vector<std::string> dropped_casts;
  std::string untraceable;  ///< The reason, if there is no spec.
};

/// The arguments of `kerncheck verify`, from which the worker writes a target file. All but the
/// dtypes are as the user typed them.
struct VerifyOptions {
  std::string candidate, reference, spec, shapes, arrays, strides;
  std::vector<std::string> dtypes;
  std::vector<std::string> dims;  ///< "n=1..64"
  bool grad = false;              ///< The functions' gradients are compared too.
  std::string device = "cpu";     ///< Or "gpu", where the functions are tried out.
};

struct Packet;

/// Asks Python to load, run and trace the user's functions. Python is a worker process, or under
/// kerncheck.check the calling process itself. Each call throws InputError for a mistake in what
/// the user named, and Unsupported if the worker cannot go on.
class Interpreter {
 public:
  /// Starts a worker when it is first needed; see chosen_python.
  explicit Interpreter(const std::string& executable = "")
      : executable_(chosen_python(executable)) {}
  explicit Interpreter(ServerLink link) : link_(std::move(link)) {}

  /// Drops the worker, and with it every module that it has imported.
  void restart() { link_ = nullptr; }
  /// Puts the worker on a virtual GPU of this architecture, or on none, and restarts it if that is
  /// a change.
  void use_virtual_gpu(std::optional<int> arch) {
    if (!executable_.empty() && std::exchange(arch_, arch) != arch) restart();
  }

  /// Replaces the process that runs users' code, unless it is this one or has not grown by `bytes`.
  /// Returns whether it did.
  bool renew(std::optional<double> bytes = std::nullopt);

  /// As `restart`, but the frameworks stay imported, which saves seconds.
  void forget_modules();
  /// Python's version, and the frameworks that it has.
  std::string survey();
  /// A hash of each of the user's files that the worker has read, or that those import.
  std::set<uint64_t> inputs();

  LoadedFunction load(const FunctionRef& function);
  /// Fills in `arrays`, by trying the frameworks on these arguments, and `device`. Returns what the
  /// function will run on.
  std::string settle(FunctionRef& function, const std::vector<Argument>& arguments);

  /// `outputs` name the results in order. Those among the arguments may be left there instead.
  /// They come back in whatever shape and dtype they had. `on_virtual_gpu` says how to run the case
  /// there, and is replaced by what happened.
  Outcome run(const FunctionRef& function, const std::vector<Argument>& arguments,
              const std::vector<std::string>& outputs, double seconds, bool wants_64_bits,
              nlohmann::json* on_virtual_gpu = nullptr);
  /// Whether `run_batch` may be called.
  [[nodiscard]] bool takes_batches() const { return batches_.has_value(); }
  /// As `run`, for each list of arguments in turn. It may stop early, and does so after a crash or
  /// a hang, which is then the last outcome.
  std::vector<Outcome> run_batch(const FunctionRef& function,
                                 const std::vector<std::vector<Argument>>& calls,
                                 const std::vector<std::string>& outputs, double seconds,
                                 bool wants_64_bits);
  /// With `strictly`, a cast below every tensor's precision is left out of the spec.
  TracedSpec trace(const FunctionRef& function, const std::vector<Argument>& arguments,
                   const std::vector<std::string>& outputs, bool strictly);
  /// Whether it takes `precision=` and surely does nothing with it.
  bool ignores_precision(const FunctionRef& function, const std::vector<Argument>& arguments);

  /// The text of a target file.
  std::string describe(const VerifyOptions& pair);
  /// The arrays in a .npy, .npz or .safetensors file; that of a .npy has no name. Untyped elements,
  /// as NumPy saves bf16, come as unsigned integers.
  Outputs read_arrays(const std::filesystem::path& file);
  void write_arrays(const std::filesystem::path& file, const Outputs& arrays);

  /// Sends any request, for callers that build their own, as those for graphs and Triton do.
  Packet ask(const Packet& request, const std::string& where = "");

 private:
  std::string executable_;
  ServerLink link_;
  std::optional<BatchMemory> batches_;
  std::set<std::string> installed_;
  std::optional<int> arch_;
};

}  // namespace kerncheck::python
