#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "core/outcome.hpp"
#include "targets/python/link.hpp"

namespace kerncheck::python {

/// A user's function, as the worker finds and calls it.
struct Function {
  std::string name;              ///< "module:name" or "file.py:name"
  std::filesystem::path folder;  ///< Modules are looked for here first.
  std::string arrays;            ///< Empty until it is known.
  std::string device = "cpu";    ///< Or "gpu", or "auto" until it is known.
  std::string where;             ///< For errors.
  std::string partner;           ///< The framework to try first, if its code names none.
  Limits limits;
};

struct TensorArgument {
  std::string name;
  const Slice* slice;
  bool may_change;
};
using Argument = std::variant<TensorArgument, int64_t, double>;

/// What a function's signature and source say.
struct Loaded {
  std::vector<std::string> parameters;  ///< Those with no default.
  Site site;
};

struct Trace {
  std::string spec;
  Outputs constants;
  std::vector<std::string> dropped_casts;
  std::string untraceable;  ///< The reason, if there is no spec.
};

/// Two functions to compare with no target file. All is as the user typed it but the dtypes.
struct Pair {
  std::string candidate, reference, spec, shapes, arrays, strides;
  std::vector<std::string> dtypes;
  std::vector<std::string> dims;  ///< "n=1..64"
};

struct Packet;

/// The C++ side of the conversation with Python. Each call throws InputError for a mistake in what
/// the user named, and Unsupported if the worker cannot go on.
class Interpreter {
 public:
  /// Starts a worker when it is first needed; see chosen_python.
  explicit Interpreter(const std::string& executable = "")
      : executable_(chosen_python(executable)) {}
  explicit Interpreter(Link link) : link_(std::move(link)) {}

  /// Drops the worker, and with it every module that it has imported.
  void restart() { link_ = nullptr; }

  /// Replaces the process that runs users' code, unless it is this one or has not grown by `bytes`.
  /// Returns whether it did.
  bool renew(std::optional<double> bytes = std::nullopt);

  /// Python's version, and the frameworks that it has.
  std::string survey();
  Loaded load(const Function& function);
  /// Fills in `arrays`, by trying the frameworks on these arguments, and `device`. Returns what the
  /// function will run on.
  std::string settle(Function& function, const std::vector<Argument>& arguments);

  /// `outputs` name the results in order. Those among the arguments may be left there instead.
  /// They come back in whatever shape and dtype they had.
  Outcome run(const Function& function, const std::vector<Argument>& arguments,
              const std::vector<std::string>& outputs, double seconds, bool wants_64_bits);
  /// With `strictly`, a cast below every tensor's precision is left out of the spec.
  Trace trace(const Function& function, const std::vector<Argument>& arguments,
              const std::vector<std::string>& outputs, bool strictly);
  /// Whether it takes `precision=` and surely does nothing with it.
  bool ignores_precision(const Function& function, const std::vector<Argument>& arguments);

  /// The text of a target file.
  std::string describe(const Pair& pair);
  /// The arrays in a .npy, .npz or .safetensors file; that of a .npy has no name. Untyped elements,
  /// as NumPy saves bf16, come as unsigned integers.
  Outputs read_arrays(const std::filesystem::path& file);
  void write_arrays(const std::filesystem::path& file, const Outputs& arrays);

  /// For requests that have a home of their own, as those about graphs do.
  Packet ask(const Packet& request, const std::string& where = "");

 private:
  std::string executable_;
  Link link_;
  std::set<std::string> installed_;
};

}  // namespace kerncheck::python
