// Turns a [cuda] section into PTX, an entry and its parameter types, and words what goes wrong.

#include "targets/cuda/signature.hpp"

#include <algorithm>
#include <sstream>

#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "ptx/device/launch_limits.hpp"
#include "targets/cuda/compile_cache.hpp"
#include "targets/cuda/nvcc.hpp"
#include "targets/cuda/probe.hpp"

namespace kerncheck::cuda {
namespace {

using Kind = ParameterType::Kind;

constexpr size_t kMaxDiagnostics = 4000;

std::string include_line(const CudaSection& cuda) {
  return fmt::format("#include \"{}\"\n", cuda.source.string());
}

// A kernel's name and its parameter list as the source spells them: "scale<4>" and "(float*, int)".
struct SourceSignature {
  std::string name, parameters;

  static SourceSignature split(const std::string& text) {
    size_t open = text.size();
    for (int depth = 0; text.ends_with(')') && open-- > 0;) {
      depth += (text[open] == ')' ? 1 : 0) - (text[open] == '(' ? 1 : 0);
      if (depth == 0) return {text.substr(0, open), text.substr(open)};
    }
    return {text};
  }

  static SourceSignature of_entry(const std::string& entry) {
    const std::string text = replace_all(ptx::demangle(entry), "(anonymous namespace)::", "");
    return split(text.substr(text.starts_with("void ") ? 5 : 0));
  }

  [[nodiscard]] bool has_name(const std::string& other) const {
    return replace_all(name, " ", "") == replace_all(other, " ", "");
  }
  [[nodiscard]] std::string address() const {
    return parameters.empty() ? "&" + name
                              : fmt::format("static_cast<void (*){}>(&{})", parameters, name);
  }
};

std::string list_kernels(const ptx::Module& module, const std::string& wanted) {
  std::vector<std::string> names;
  for (const auto& [name, function] : module.functions) {
    if (function.is_entry) names.push_back(SourceSignature::of_entry(name).name);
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

// The first line of nvcc's output that reports an error.
std::string first_error(const Compilation& failed) {
  std::istringstream lines(failed.diagnostics);
  std::string line;
  while (std::getline(lines, line) && line.find("error") == std::string::npos) {
  }
  return line;
}

std::string cause_of(const Compilation& failed) {
  const std::string line = first_error(failed);
  return line.substr(std::min(line.find("error"), line.size()));
}

// For a name that nvcc could not take the address of. If that is since a host function or another
// kernel shares the name, this finds the one that is meant.
SourceSignature pick_overload(const CudaSection& cuda, const Compilation& failed,
                              const Compilation& alone) {
  const std::string source = cuda.source.filename();
  const ptx::Module module = ptx::parse_module(alone.ptx, source);
  std::vector<SourceSignature> named, fitting;
  for (const auto& [name, function] : module.functions) {
    const SourceSignature signature = SourceSignature::of_entry(name);
    if (!function.is_entry || !signature.has_name(cuda.kernel) || signature.parameters.empty())
      continue;
    named.push_back(signature);
    if (function.parameters.size() == cuda.args.size()) fitting.push_back(signature);
  }
  if (named.size() == 1 || fitting.size() == 1) return named.size() == 1 ? named[0] : fitting[0];
  if (!named.empty()) {
    throw InputError(
        "{}: '{}' could be {}; give one of those", cuda.kernel_where, cuda.kernel,
        join(named, " or ", [](const SourceSignature& one) { return one.name + one.parameters; }));
  }
  throw InputError(
      "{}: {} has no kernel '{}'; {}. A name needs its namespace and template arguments, as in "
      "name<float, 4>, "
      "and may be followed by its parameter types (nvcc: {})",
      cuda.kernel_where, source, cuda.kernel, list_kernels(module, cuda.kernel), cause_of(failed));
}

[[noreturn]] void explain_failure(const CudaSection& cuda, const Compilation& failed) {
  if (first_error(failed).starts_with(kArgsLabel)) {
    throw InputError(
        "{}: a list in args must stand where the kernel takes a struct, and hold one value for "
        "each field (nvcc: {})",
        cuda.args_where, cause_of(failed));
  }
  const std::string& said = failed.diagnostics;
  throw InputError(
      "{} does not compile:\n{}", cuda.source.string(),
      said.substr(0, std::min<size_t>(said.find_last_not_of('\n') + 1, kMaxDiagnostics)));
}

std::vector<std::string> flags_for(const CudaSection& cuda, const std::string& arch) {
  std::vector flags{"-arch=" + arch};
  flags.insert(flags.end(), cuda.flags.begin(), cuda.flags.end());
  return flags;
}

// No GPU runs what ptxas refuses.
void take_assembly(const CudaSection& cuda, const Assembly& assembly, CompiledKernel& compiled) {
  if (!assembly.errors.empty()) {
    throw InputError("{} does not assemble for {}:\n{}", cuda.source.string(), compiled.arch,
                     assembly.errors.substr(0, kMaxDiagnostics));
  }
  compiled.registers = assembly.registers;
}

CompiledKernel from_cuda(const CudaSection& cuda, const std::filesystem::path& folder) {
  if (cuda.source.string().find_first_of("\"\n") != std::string::npos) {
    throw InputError("nvcc cannot include {}, whose path has a quote or a line break",
                     cuda.source.string());
  }
  if (cuda.kernel.empty() || cuda.kernel.find_first_of(";{}#\"\n") != std::string::npos) {
    throw InputError("{}: '{}' is not a kernel's name", cuda.kernel_where, cuda.kernel);
  }
  std::vector<SyntaxNode> args;
  args.reserve(cuda.args.size());
  for (const FormulaSetting& arg : cuda.args) args.push_back(arg.value);
  const std::vector<std::string> flags = flags_for(cuda, cuda.arch);
  SourceSignature signature = SourceSignature::split(cuda.kernel);
  const auto probe = [&](StructProbe how) {
    return compile(write_probe(include_line(cuda), signature.address(), args, how), flags, folder);
  };
  StructProbe how = StructProbe::bindings;
  Compilation result = probe(how);
  if (result.ptx.empty() && first_error(result).starts_with(kKernelLabel)) {
    signature = pick_overload(cuda, result, compile(include_line(cuda), flags, folder));
    result = probe(how);
  }
  if (result.ptx.empty() && first_error(result).starts_with(kArgsLabel)) {
    if (Compilation other = probe(how = StructProbe::braces); !other.ptx.empty())
      result = std::move(other);
  }
  if (result.ptx.empty()) explain_failure(cuda, result);

  CompiledKernel compiled{
      .module = ptx::parse_module(result.ptx, cuda.source.stem().string() + ".ptx"),
      .arch = cuda.arch,
      .address = signature.address(),
      .inputs = result.inputs};
  const auto entry = compiled.module.functions.find(read_entry(compiled.module));
  if (entry == compiled.module.functions.end() || !entry->second.is_entry ||
      entry->second.body.empty()) {
    throw InputError("{}: '{}' is not a __global__ function defined in {}; {}", cuda.kernel_where,
                     cuda.kernel, cuda.source.filename().string(),
                     list_kernels(compiled.module, cuda.kernel));
  }
  compiled.entry = entry->first;
  compiled.library_folders = toolkit_folders();
  compiled.parameters = read_parameters(compiled.module, args, how);
  std::istringstream lines(result.ptx);
  const std::string definition = fmt::format(" {} = ", kEntryVariable);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(definition) == std::string::npos) compiled.ptx += line + '\n';
  }
  take_assembly(cuda, assemble(compiled.ptx, compiled.entry, flags, folder), compiled);
  return compiled;
}

// A .ptx file needs no toolkit, and may be newer than the one that is here.
void assemble_if_possible(const CudaSection& cuda, const std::filesystem::path& folder,
                          CompiledKernel& compiled) {
  try {
    const Assembly assembly =
        assemble(compiled.ptx, compiled.entry, flags_for(cuda, compiled.arch), folder);
    for (const char* too_new : {"Unsupported .version", "Unsupported gpu architecture"}) {
      if (assembly.errors.find(too_new) != std::string::npos) return;
    }
    take_assembly(cuda, assembly, compiled);
  } catch (const Unsupported&) {
    return;
  }
}

CompiledKernel from_ptx(const CudaSection& cuda, const std::filesystem::path& folder) {
  CompiledKernel compiled{.ptx = read_file(cuda.source, kMaxPtxMib),
                          .library_folders = {"/usr/local/cuda", "/usr/include/"}};
  compiled.module = ptx::parse_module(compiled.ptx, cuda.source);
  const std::string& target = compiled.module.target;
  compiled.arch = target.starts_with("sm_") && arch_number(target) >= arch_number(cuda.arch)
                      ? target
                      : cuda.arch;
  for (const auto& [name, function] : compiled.module.functions) {
    if (!function.is_entry || function.body.empty()) continue;
    if (name != cuda.kernel && !SourceSignature::of_entry(name).has_name(cuda.kernel)) continue;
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
  assemble_if_possible(cuda, folder, compiled);
  return compiled;
}

}  // namespace

CompiledKernel compile_kernel(const CudaSection& cuda, const std::filesystem::path& folder) {
  return cuda.is_ptx() ? from_ptx(cuda, folder) : from_cuda(cuda, folder);
}

}  // namespace kerncheck::cuda
