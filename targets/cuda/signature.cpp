// The user's file is compiled through a probe that includes it unchanged. The probe names the
// kernel, which instantiates a template, and leaves the kernel's mangled name and parameter types
// in the PTX as constants. So nothing here parses C++.

#include "targets/cuda/signature.hpp"

#include <algorithm>
#include <sstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "targets/cuda/nvcc.hpp"

namespace kerncheck::cuda {
namespace {

using Kind = ParameterType::Kind;

// A type's code is its Kind, size, alignment, and the Kind and size of what it points to.
constexpr std::string_view kTraits = R"(
#include <type_traits>
struct __half;
struct __nv_bfloat16;
namespace kerncheck_probe {
using code = unsigned long long;
template <class... T> struct list {};
template <class... T> list<T...> parameters(void (*)(T...));
template <class T> struct scalar {
  static constexpr code kind = std::is_same<T, bool>::value ? 3 : std::is_floating_point<T>::value ? 4
      : std::is_signed<T>::value ? 1 : std::is_unsigned<T>::value ? 2 : std::is_enum<T>::value ? 1 : 0;
  static constexpr code size = sizeof(typename std::conditional<kind != 0, T, char>::type);
};
template <> struct scalar<__half> { static constexpr code kind = 4, size = 2; };
template <> struct scalar<__nv_bfloat16> { static constexpr code kind = 5, size = 2; };
template <class T> struct about {
  static constexpr code value = scalar<T>::kind | sizeof(T) << 8 | alignof(T) << 24;
};
template <class T> struct about<T*> {
  using pointee = scalar<typename std::remove_cv<T>::type>;
  static constexpr code value = 6 | 8 << 8 | 8 << 24 | pointee::kind << 40 | pointee::size << 48;
};
template <class T> struct about<T* __restrict__> : about<T*> {};
template <int N> struct codes { code values[N + 1]; };
template <class... T> __host__ __device__ constexpr codes<sizeof...(T)> describe(list<T...>) {
  return {{about<typename std::remove_cv<T>::type>::value..., 0}};
}
template <int I, class L> struct nth;
template <class T, class... U> struct nth<0, list<T, U...>> { using type = T; };
template <int I, class T, class... U> struct nth<I, list<T, U...>> : nth<I - 1, list<U...>> {};
}
)";

std::string describe_list(const std::string& name) {
  return fmt::format(
      "extern \"C\" {{ __device__ auto kerncheck_{0} = "
      "kerncheck_probe::describe(kerncheck_probe::{0}{{}}); }}\n",
      name);
}

// Takes apart each struct for which `args` has a list.
std::string field_probes(const std::string& owner, const std::vector<Syntax>& args) {
  std::string text;
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i].kind != Syntax::Kind::list) continue;
    const std::string name = fmt::format("{}_{}", owner, i);
    std::vector<std::string> fields;
    fields.reserve(args[i].children.size());
    for (size_t j = 0; j < args[i].children.size(); ++j) fields.push_back(fmt::format("f{}", j));
    text += fmt::format(
        "namespace kerncheck_probe {{ __host__ __device__ inline auto split_{0}(nth<{1}, "
        "{2}>::type& "
        "s) {{ auto& [{3}] = s; return list<decltype({4})>{{}}; }}\n"
        "using {0} = decltype(split_{0}(std::declval<nth<{1}, {2}>::type&>())); }}\n",
        name, i, owner, join(fields), join(fields, "), decltype("));
    text += describe_list(name) + field_probes(name, args[i].children);
  }
  return text;
}

std::string include_line(const CudaSection& cuda) {
  return fmt::format("#include \"{}\"\n", cuda.source.string());
}

std::string probe(const CudaSection& cuda, const std::vector<Syntax>& args) {
  return fmt::format(
      "{0}{1}#line 1 \"kerncheck-kernel\"\n"
      "using kerncheck_parameters = decltype(kerncheck_probe::parameters(&{2}));\n"
      "extern \"C\" {{ __device__ void* kerncheck_entry = (void*)&{2}; }}\n"
      "namespace kerncheck_probe {{ using types = kerncheck_parameters; }}\n{3}"
      "#line 1 \"kerncheck-args\"\n{4}",
      include_line(cuda), kTraits, cuda.kernel, describe_list("types"),
      field_probes("types", args));
}

const ptx::Variable& constant_named(const ptx::Module& module, const std::string& name) {
  const auto found = std::ranges::find(module.variables, name, &ptx::Variable::name);
  if (found == module.variables.end()) throw Unsupported("nvcc left {} out of the PTX", name);
  return *found;
}

std::vector<ParameterType> read_types(const ptx::Module& module, const std::string& name,
                                      const std::vector<Syntax>& args) {
  const ptx::Variable& table = constant_named(module, "kerncheck_" + name);
  std::vector<uint64_t> codes(table.bytes() / 8);
  for (size_t i = 0; i < table.initial.size(); ++i) {
    const size_t bit = i * table.type.value_or(ptx::kB64).bits;
    codes.at(bit / 64) |= table.initial[i].integer << (bit % 64);
  }
  std::vector<ParameterType> types;
  for (size_t i = 0; i + 1 < codes.size(); ++i) {
    const uint64_t code = codes[i];
    types.push_back({static_cast<Kind>(code & 0xff), code >> 8 & 0xffff, code >> 24 & 0xffff,
                     static_cast<Kind>(code >> 40 & 0xff), code >> 48});
    if (i < args.size() && args[i].kind == Syntax::Kind::list) {
      types.back().fields = read_types(module, fmt::format("{}_{}", name, i), args[i].children);
    }
  }
  return types;
}

// "void scale<4>(float*, int)" is written "scale<4>".
std::string source_name(const std::string& entry) {
  std::string name = ptx::demangle(entry);
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  for (size_t at = 0; (at = name.find(kAnonymous)) != std::string::npos;)
    name.erase(at, kAnonymous.size());
  if (name.starts_with("void ")) name.erase(0, 5);
  return name.substr(0, name.rfind('('));
}

std::string list_kernels(const ptx::Module& module, const std::string& wanted) {
  std::vector<std::string> names;
  for (const auto& [name, function] : module.functions) {
    if (function.is_entry) names.push_back(source_name(name));
  }
  std::ranges::sort(names, {}, [&](const std::string& name) {
    return std::pair(name.find(wanted) == std::string::npos, name);
  });
  if (names.size() > 20) {
    names.resize(20);
    names.emplace_back("...");
  }
  return names.empty() ? "it instantiates no kernel by itself" : "it has " + join(names);
}

[[noreturn]] void explain_failure(const TargetFile& file, const std::vector<std::string>& flags,
                                  const std::string& diagnostics) {
  const CudaSection& cuda = file.cuda;
  const std::string source = cuda.source.filename();
  std::istringstream lines(diagnostics);
  std::string first;
  while (std::getline(lines, first) && first.find("error") == std::string::npos) {
  }
  const std::string cause = first.substr(std::min(first.find("error"), first.size()));
  if (first.starts_with("kerncheck-args")) {
    throw InputError(
        "{}: a list in args must stand where the kernel takes a struct, and hold one "
        "value for each field (nvcc: {})",
        cuda.args_where, cause);
  }
  if (first.starts_with("kerncheck-kernel")) {
    const Compilation alone = compile(include_line(cuda), flags, file.path.parent_path());
    throw InputError(
        "{}: {} has no kernel '{}'; {}. A name needs its namespace and template arguments, as in "
        "name<float, 4> "
        "(nvcc: {})",
        cuda.kernel_where, source, cuda.kernel,
        list_kernels(ptx::parse_module(alone.ptx, source), cuda.kernel), cause);
  }
  throw InputError(
      "{} does not compile:\n{}", cuda.source.string(),
      diagnostics.substr(0, std::min<size_t>(diagnostics.find_last_not_of('\n') + 1, 4000)));
}

Compiled from_cuda(const TargetFile& file) {
  const CudaSection& cuda = file.cuda;
  if (cuda.source.string().find_first_of("\"\n") != std::string::npos) {
    throw InputError("nvcc cannot include {}, whose path has a quote or a line break",
                     cuda.source.string());
  }
  if (cuda.kernel.empty() || cuda.kernel.find_first_of(";{}#\"\n") != std::string::npos) {
    throw InputError("{}: '{}' is not a kernel's name", cuda.kernel_where, cuda.kernel);
  }
  std::vector<Syntax> args;
  args.reserve(cuda.args.size());
  for (const Setting& arg : cuda.args) args.push_back(arg.value);
  std::vector flags{"-arch=" + cuda.arch};
  flags.insert(flags.end(), cuda.flags.begin(), cuda.flags.end());
  const Compilation result = compile(probe(cuda, args), flags, file.path.parent_path());
  if (result.ptx.empty()) explain_failure(file, flags, result.diagnostics);

  Compiled compiled{.module = ptx::parse_module(result.ptx, cuda.source.stem().string() + ".ptx")};
  const auto& address = constant_named(compiled.module, "kerncheck_entry").initial;
  const auto entry = compiled.module.functions.find(address.empty() ? "" : address[0].text);
  if (entry == compiled.module.functions.end() || !entry->second.is_entry ||
      entry->second.body.empty()) {
    throw InputError("{}: '{}' is not a __global__ function defined in {}; {}", cuda.kernel_where,
                     cuda.kernel, cuda.source.filename().string(),
                     list_kernels(compiled.module, cuda.kernel));
  }
  compiled.entry = entry->first;
  compiled.libraries = {find_nvcc().parent_path().parent_path() / "", "/usr/include/"};
  compiled.parameters = read_types(compiled.module, "types", args);
  std::istringstream lines(result.ptx);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(" kerncheck_entry = ") == std::string::npos) compiled.ptx += line + '\n';
  }
  return compiled;
}

Compiled from_ptx(const CudaSection& cuda) {
  Compiled compiled{.ptx = read_file(cuda.source, kMaxPtxMib),
                    .libraries = {"/usr/local/cuda", "/usr/include/"}};
  compiled.module = ptx::parse_module(compiled.ptx, cuda.source);
  const auto unspaced = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  for (const auto& [name, function] : compiled.module.functions) {
    if (!function.is_entry || function.body.empty()) continue;
    if (name != cuda.kernel && unspaced(source_name(name)) != unspaced(cuda.kernel)) continue;
    if (!compiled.entry.empty()) {
      throw InputError("{}: '{}' could be {} or {}; give one of those", cuda.kernel_where,
                       cuda.kernel, compiled.entry, name);
    }
    compiled.entry = name;
    for (const ptx::Variable& parameter : function.parameters) {
      const Kind scalar = parameter.type && parameter.type->is_float() ? Kind::ieee : Kind::raw;
      compiled.parameters.push_back(
          {parameter.elements == 1 ? scalar : Kind::other, static_cast<size_t>(parameter.bytes())});
    }
  }
  if (compiled.entry.empty()) {
    throw InputError("{}: {} has no kernel '{}'; {}", cuda.kernel_where,
                     cuda.source.filename().string(), cuda.kernel,
                     list_kernels(compiled.module, cuda.kernel));
  }
  return compiled;
}

}  // namespace

Compiled compile_kernel(const TargetFile& file) {
  return file.cuda.source.extension() == ".ptx" ? from_ptx(file.cuda) : from_cuda(file);
}

}  // namespace kerncheck::cuda
