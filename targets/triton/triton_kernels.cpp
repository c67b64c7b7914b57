#include "targets/triton/triton_kernels.hpp"

#include "core/spec/formula.hpp"
#include "core/util/text.hpp"
#include "ptx/device/launch_limits.hpp"
#include "ptx/parse/kernel_index.hpp"
#include "targets/python/packet.hpp"
#include "targets/triton/binding.hpp"

namespace kerncheck::triton {
namespace {

using python::Json;
using python::Packet;
using Kind = Parameter::Kind;

constexpr double kCompileSeconds = 600;
constexpr int64_t kUsualWarps = 4;

Json value_of(const Parameter& parameter, const Case& test) {
  const std::string& name = parameter.given.value.text;
  const auto dtype = [&] { return info(test.tensors.at(name).tensor.dtype); };
  switch (parameter.kind) {
    case Kind::pointer: {
      const TensorSlice& slice = test.tensors.at(name);
      return {{"dtype", dtype().name},
              {"at", address_of(parameter, test)},
              {"shape", slice.tensor.shape},
              {"strides", slice.layout.strides}};
    }
    case Kind::item:
      if (dtype().dtype == DType::boolean) return integer_of(parameter, test) != 0;
      if (dtype().dtype == DType::u64) return static_cast<uint64_t>(integer_of(parameter, test));
      if (!dtype().format) return integer_of(parameter, test);
      [[fallthrough]];
    case Kind::real:
      return {{"real", fmt::format("{}", real_of(parameter, test))}};  // JSON has no infinity.
    case Kind::integer:
      return integer_of(parameter, test);
    case Kind::flag:
      return integer_of(parameter, test) != 0;
    case Kind::text:
      return name;
    case Kind::global:
      return {{"name", name}};
    default:
      return nullptr;
  }
}

// From Triton's spelling, as in "*fp16", "i32" or "u1".
ParameterType type_of(const std::string& name) {
  using enum ParameterType::Kind;
  if (name.starts_with('*')) return {pointer, sizeof(uint64_t)};
  if (name == "u1" || name == "i1") return {boolean, 1};
  const size_t bytes = std::stoul(name.substr(name.find_first_of("0123456789"))) / 8;
  if (name.starts_with("bf")) return {bfloat, bytes};
  if (name.starts_with("fp")) return {ieee, bytes};
  return {name.starts_with('u') ? unsigned_int : signed_int, bytes};
}

FormulaSetting number(int64_t value, const std::string& where) {
  return {SyntaxNode::of(value), std::to_string(value), where};
}

class TritonKernels : public cuda::KernelSource {
 public:
  TritonKernels(TritonSection section, TargetFile file,
                std::shared_ptr<python::Interpreter> interpreter)
      : section_(std::move(section)),
        file_(std::move(file)),
        interpreter_(std::move(interpreter)),
        function_{.name = section_.function,
                  .folder = file_.path.parent_path(),
                  .where = section_.where} {
    Packet load = Packet::about("load", function_);
    load.head.update({{"arch", arch()}, {"env", section_.env}});
    import_module(load);
    const Json signature = ask(Packet::about("triton", function_), function_.where);
    version_ = signature.at("version");
    has_heuristics_ = signature.at("has_heuristics");
    for (const Json& item : signature.at("parameters")) {
      parameters_.push_back({item.at("name"), item.at("constexpr"), item.at("by_value"),
                             item.at("by_alignment"), item.at("supplier"), item.at("type"),
                             item.at("default")});
    }
    match_arguments(parameters_, section_, file_.domain);
    for (const auto& [name, setting] :
         {std::pair("num_warps", section_.warps), {"num_stages", section_.stages}}) {
      const bool is_dim = std::ranges::count(file_.domain.dims, name, &DimSpec::name) > 0;
      if (!setting && !is_dim) continue;
      options_.push_back({.name = name,
                          .is_constexpr = true,
                          .given = setting.value_or(FormulaSetting{{SyntaxNode::Kind::name, name}}),
                          .kind = Kind::integer});
    }
  }

  [[nodiscard]] std::string compiler() const override { return "Triton " + version_; }
  [[nodiscard]] bool has_variants() const override { return true; }

  [[nodiscard]] std::string specialisation(const Case& test) const override {
    const auto traits = [&](const Parameter& parameter) { return traits_of(parameter, test); };
    return join(parameters_, ",", traits) + ";" + join(options_, ",", traits) +
           (has_heuristics_ ? heuristics_for(test).dump() : "");
  }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    for (const Parameter& parameter : parameters_) {
      if (parameter.kind != Kind::integer || parameter.type != "i32") continue;
      if (const int64_t value = integer_of(parameter, test); value != static_cast<int32_t>(value))
        return fmt::format("{} is {}, which does not fit i32", parameter.name, value);
    }
    const bool has_warps = !options_.empty() && options_[0].name == "num_warps";
    const int64_t warps = has_warps ? integer_of(options_[0], test) : kUsualWarps;
    Shape sizes;
    for (const FormulaSetting& size : section_.launch.grid)
      sizes.push_back(cuda::evaluate(size, "grid", test));
    return cuda::refuse_size(test, element_count(sizes), element_count({ptx::kWarpSize, warps}));
  }

  [[nodiscard]] Json describe_launch(const Case& test) const {
    Json launch{{"kernel", section_.function}, {"env", section_.env}, {"values", values_for(test)}};
    for (const Parameter& parameter : parameters_) {
      if (parameter.kind == Kind::pointer)
        launch["values"][parameter.name] = {{"tensor", parameter.given.value.text}};
    }
    for (const FormulaSetting& size : section_.launch.grid)
      launch["grid"].push_back(cuda::evaluate(size, "grid", test));
    return launch;
  }

  const cuda::Kernel& kernel_for(const Case& test) override {
    const std::string key = specialisation(test);
    auto known = kernels_.find(key);
    if (known == kernels_.end()) known = kernels_.emplace(key, compile(test)).first;
    return known->second;
  }

 private:
  [[nodiscard]] int64_t arch() const { return arch_number(section_.launch.arch); }

  // A module that fails to import may be using the GPU, and not just asking about it.
  void import_module(const Packet& load) {
    try {
      ask(load, function_.where);
    } catch (const InputError& without_gpu) {
      try {
        interpreter_->use_virtual_gpu(arch() >= 90 ? 90 : 80);
        ask(load, function_.where);
      } catch (const std::runtime_error&) {
        throw without_gpu;  // NOLINT(misc-throw-by-value-catch-by-reference)
      }
    }
  }

  Json ask(const Packet& request, const std::string& where) const {
    return interpreter_->ask(request, where).sound(where);
  }

  [[nodiscard]] Json values_for(const Case& test) const {
    Json values = Json::object();
    for (const auto* list : {&parameters_, &options_}) {
      for (const Parameter& parameter : *list) {
        if (parameter.kind != Kind::left_out) values[parameter.name] = value_of(parameter, test);
      }
    }
    return values;
  }

  [[nodiscard]] Json ask_about(const Case& test, const char* step) const {
    Packet request = Packet::about("triton", function_);
    request.head.update({{"step", step},
                         {"arch", arch()},
                         {"seconds", kCompileSeconds},
                         {"values", values_for(test)}});
    return ask(request, fmt::format("{} (with {})", function_.where, describe(test.dims)));
  }

  // What the kernel's heuristics supply for a case, as text by name. One case asks several times.
  const Json& heuristics_for(const Case& test) const {
    if (Json values = values_for(test); values != latest_values_) {
      latest_supplied_ = ask_about(test, "heuristics").at("supplied");
      latest_values_ = std::move(values);
    }
    return latest_supplied_;
  }

  cuda::Kernel compile(const Case& test) {
    const Json reply = ask_about(test, "compile");
    cuda::CompiledKernel compiled{.ptx = ptx::without_places_in_inline_asm(reply.at("ptx")),
                                  .entry = reply.at("entry"),
                                  .library_folders = {reply.at("library")},
                                  .arch = section_.launch.arch,
                                  // Triton has run ptxas, which fits the registers to the block.
                                  .registers = 0};
    compiled.module = ptx::parse_module(compiled.ptx, compiled.entry + ".ptx");
    cuda::CudaSection launch = section_.launch;
    launch.kernel = compiled.entry;
    launch.lanes_in_step = true;
    launch.block = {number(reply.at("warps").get<int64_t>() * ptx::kWarpSize, function_.where)};
    launch.shared = number(reply.at("shared"), function_.where);
    for (const Parameter& parameter : parameters_) {
      const std::string type = reply.at("types").at(parameter.name);
      if (type == "constexpr") continue;
      compiled.parameters.push_back(type_of(type));
      compiled.parameters.back().converts = parameter.kind == Kind::item;
      launch.args.push_back(parameter.given);
      if (parameter.kind != Kind::left_out) continue;
      const std::string supplied = heuristics_for(test).at(parameter.name);
      launch.args.back() = {in_context(function_.where + ": the heuristic for " + parameter.name,
                                       [&] { return parse_expression(supplied); }),
                            supplied, function_.where};
    }
    // Triton adds pointers to scratch memory, which a kernel that needs none leaves alone.
    while (compiled.parameters.size() <
           compiled.module.functions.at(compiled.entry).parameters.size()) {
      compiled.parameters.push_back(type_of("*"));
      launch.args.push_back(number(0, function_.where));
    }
    // An item may have become a constant.
    Domain passed{.tensors = file_.domain.tensors, .graph = *file_.domain.graph_for(test)};
    std::erase_if(passed.tensors, [&](const TensorSpec& spec) {
      return std::ranges::count(launch.args, spec.name,
                                [](const FormulaSetting& arg) { return arg.value.text; }) == 0;
    });
    return {launch, passed, std::move(compiled)};
  }

  TritonSection section_;
  TargetFile file_;
  std::shared_ptr<python::Interpreter> interpreter_;
  python::FunctionRef function_;
  std::string version_;
  std::vector<Parameter> parameters_, options_;
  bool has_heuristics_ = false;
  mutable Json latest_values_, latest_supplied_;
  std::map<std::string, cuda::Kernel> kernels_;
};

}  // namespace

Json describe_launch(const TritonSection& section, const TargetFile& file, const Case& test,
                     std::shared_ptr<python::Interpreter> interpreter) {
  return TritonKernels(section, file, std::move(interpreter)).describe_launch(test);
}

std::shared_ptr<cuda::KernelSource> open(const TritonSection& section, const TargetFile& file,
                                         std::shared_ptr<python::Interpreter> interpreter) {
  return std::make_shared<TritonKernels>(section, file, std::move(interpreter));
}

}  // namespace kerncheck::triton
