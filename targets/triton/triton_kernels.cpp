#include "targets/triton/triton_kernels.hpp"

#include "core/formula.hpp"
#include "core/text.hpp"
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
    case Kind::pointer:
      return {{"dtype", dtype().name}, {"at", address_of(parameter, test)}};
    case Kind::item:
      if (dtype().dtype == DType::boolean) return integer_of(parameter, test) != 0;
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

Setting number(int64_t value, const std::string& where) {
  return {Syntax::of(value), std::to_string(value), where};
}

class TritonKernels : public cuda::KernelSource {
 public:
  TritonKernels(TargetFile file, std::shared_ptr<python::Interpreter> interpreter)
      : file_(std::move(file)),
        interpreter_(std::move(interpreter)),
        function_{.name = file_.triton->function,
                  .folder = file_.path.parent_path(),
                  .where = file_.triton->where} {
    Packet load = Packet::about("load", function_);
    load.head.update({{"arch", arch()}, {"env", file_.triton->env}});
    ask(load, function_.where);
    const Json signature = ask(Packet::about("triton", function_), function_.where);
    version_ = signature.at("version");
    for (const Json& item : signature.at("parameters")) {
      parameters_.push_back({item.at("name"), item.at("constexpr"), item.at("by_value"),
                             item.at("by_alignment"), item.at("type"), item.at("default")});
    }
    match_arguments(parameters_, file_);
    for (const auto& [name, setting] :
         {std::pair("num_warps", file_.triton->warps), {"num_stages", file_.triton->stages}}) {
      const bool is_dim = std::ranges::count(file_.domain.dims, name, &DimSpec::name) > 0;
      if (!setting && !is_dim) continue;
      options_.push_back({.name = name,
                          .is_constexpr = true,
                          .given = setting.value_or(Setting{{Syntax::Kind::name, name}}),
                          .kind = Kind::integer});
    }
  }

  [[nodiscard]] std::string compiler() const override { return "Triton " + version_; }

  [[nodiscard]] std::string specialisation(const Case& test) const override {
    const auto traits = [&](const Parameter& parameter) { return traits_of(parameter, test); };
    return join(parameters_, ",", traits) + ";" + join(options_, ",", traits);
  }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    for (const Parameter& parameter : parameters_) {
      if (parameter.kind != Kind::integer || parameter.type != "i32") continue;
      if (const int64_t value = integer_of(parameter, test); value != static_cast<int32_t>(value))
        return fmt::format("{} is {}, which does not fit i32", parameter.name, value);
    }
    const bool has_warps = !options_.empty() && options_[0].name == "num_warps";
    Shape sizes{ptx::kWarpSize, has_warps ? integer_of(options_[0], test) : kUsualWarps};
    for (const Setting& size : file_.cuda.grid) sizes.push_back(cuda::evaluate(size, "grid", test));
    if (element_count(sizes) <= cuda::kMaxThreads) return std::nullopt;
    return fmt::format("a launch may have at most {} threads", cuda::kMaxThreads);
  }

  const cuda::Kernel& kernel_for(const Case& test) override {
    const std::string key = specialisation(test);
    auto known = kernels_.find(key);
    if (known == kernels_.end()) known = kernels_.emplace(key, compile(test)).first;
    return known->second;
  }

 private:
  [[nodiscard]] int64_t arch() const { return std::strtol(&file_.cuda.arch[3], nullptr, 10); }

  Json ask(const Packet& request, const std::string& where) {
    return interpreter_->ask(request, where).sound(where);
  }

  cuda::Kernel compile(const Case& test) {
    Packet request = Packet::about("triton", function_);
    request.head.update(
        {{"arch", arch()}, {"seconds", kCompileSeconds}, {"values", Json::object()}});
    for (const auto* list : {&parameters_, &options_}) {
      for (const Parameter& parameter : *list) {
        if (parameter.kind != Kind::left_out)
          request.head["values"][parameter.name] = value_of(parameter, test);
      }
    }
    const Json reply =
        ask(request, fmt::format("{} (with {})", function_.where, describe(test.dims)));

    cuda::Compiled compiled{
        .ptx = reply.at("ptx"), .entry = reply.at("entry"), .libraries = {reply.at("library")}};
    compiled.module = ptx::parse_module(compiled.ptx, compiled.entry + ".ptx");
    TargetFile launch{.cuda = file_.cuda};
    launch.cuda.kernel = compiled.entry;
    launch.cuda.lanes_in_step = true;
    launch.cuda.block = {
        number(reply.at("warps").get<int64_t>() * ptx::kWarpSize, function_.where)};
    launch.cuda.shared = number(reply.at("shared"), function_.where);
    for (const Parameter& parameter : parameters_) {
      const std::string type = reply.at("types").at(parameter.name);
      if (type == "constexpr") continue;
      compiled.parameters.push_back(type_of(type));
      launch.cuda.args.push_back(parameter.given);
    }
    // Triton adds pointers to scratch memory, which a kernel that needs none leaves alone.
    while (compiled.parameters.size() <
           compiled.module.functions.at(compiled.entry).parameters.size()) {
      compiled.parameters.push_back(type_of("*"));
      launch.cuda.args.push_back(number(0, function_.where));
    }
    // An item may have become a constant.
    launch.domain.tensors = file_.domain.tensors;
    launch.domain.graph = *file_.domain.graph_for(test);
    std::erase_if(launch.domain.tensors, [&](const TensorSpec& spec) {
      return std::ranges::count(launch.cuda.args, spec.name,
                                [](const Setting& arg) { return arg.value.text; }) == 0;
    });
    return {launch, std::move(compiled)};
  }

  TargetFile file_;
  std::shared_ptr<python::Interpreter> interpreter_;
  python::Function function_;
  std::string version_;
  std::vector<Parameter> parameters_, options_;
  std::map<std::string, cuda::Kernel> kernels_;
};

}  // namespace

std::shared_ptr<cuda::KernelSource> open(const TargetFile& file,
                                         std::shared_ptr<python::Interpreter> interpreter) {
  return std::make_shared<TritonKernels>(file, std::move(interpreter));
}

}  // namespace kerncheck::triton
