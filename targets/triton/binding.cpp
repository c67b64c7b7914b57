#include "targets/triton/binding.hpp"

#include <algorithm>

#include "core/spec/formula.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck::triton {
namespace {

using Kind = Parameter::Kind;

constexpr int64_t kAlignment = 16;

bool is_tensor(const Domain& domain, const std::string& name) {
  return std::ranges::count(domain.tensors, name, &TensorSpec::name) > 0;
}

bool is_dim(const Domain& domain, const std::string& name) {
  return std::ranges::count(domain.dims, name, &DimSpec::name) > 0;
}

// `alpha.item()` passes a tensor's one element, and is left as that tensor's name.
Kind classify(FormulaSetting& given, const Domain& domain) {
  SyntaxNode& value = given.value;
  const auto is = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, given.text) > 0;
  };
  if (value.kind == SyntaxNode::Kind::list) throw InputError("tuples are not supported");
  if (value.kind == SyntaxNode::Kind::string) return Kind::text;
  if (is({"None", "null"})) return Kind::none;
  if (is({"true", "false", "True", "False"})) return Kind::flag;
  if (value.kind == SyntaxNode::Kind::call && value.text.ends_with(".item")) {
    value = {SyntaxNode::Kind::name, value.text.substr(0, value.text.rfind('.'))};
    const auto spec = std::ranges::find(domain.tensors, value.text, &TensorSpec::name);
    if (spec == domain.tensors.end() || !spec->shape.empty() || spec->assigned)
      throw InputError("item() is for an input with shape = []");
    return Kind::item;
  }
  if (value.kind == SyntaxNode::Kind::name && is_tensor(domain, value.text)) return Kind::pointer;
  if (is_real(value)) return Kind::real;
  return value.kind == SyntaxNode::Kind::name && !is_dim(domain, value.text) ? Kind::global
                                                                             : Kind::integer;
}

const FormulaSetting* find_given(const std::vector<Parameter>& parameters, size_t index,
                                 const TritonSection& section) {
  if (!section.names.empty())
    index = std::ranges::find(section.names, parameters[index].name) - section.names.begin();
  return index < section.args.size() ? &section.args[index] : nullptr;
}

}  // namespace

void match_arguments(std::vector<Parameter>& parameters, const TritonSection& section,
                     const Domain& domain) {
  const std::string& where = section.launch.args_where;
  const std::string takes = "the kernel takes " + join(parameters, ", ", &Parameter::name);
  if (section.names.empty() && section.args.size() > parameters.size())
    throw InputError("{}: args has {} arguments, but {}", where, section.args.size(), takes);
  for (size_t i = 0; i < section.names.size(); ++i) {
    if (std::ranges::count(parameters, section.names[i], &Parameter::name) == 0)
      throw InputError("{}: args has {}, but {}", section.args[i].where, section.names[i], takes);
  }
  std::vector<std::string> missing;
  for (size_t i = 0; i < parameters.size(); ++i) {
    Parameter& parameter = parameters[i];
    const std::string& name = parameter.name;
    if (const FormulaSetting* given = find_given(parameters, i, section)) {
      parameter.given = *given;
    } else if (is_tensor(domain, name) || is_dim(domain, name)) {
      parameter.given = {{SyntaxNode::Kind::name, name}, name, where};
    } else {
      if (parameter.supplier == "heuristics") continue;
      const bool has_default = !parameter.default_value.empty() && parameter.supplier.empty();
      if (!has_default) missing.push_back(name);
      if (!has_default || parameter.is_constexpr) continue;
      parameter.given = {parse_expression(parameter.default_value), parameter.default_value, where};
    }
    parameter.kind = in_context(fmt::format("{}: argument {}", parameter.given.where, name),
                                [&] { return classify(parameter.given, domain); });
  }
  if (!missing.empty()) {
    throw InputError(
        "{}: nothing is passed for {}; give each in args, or declare a tensor or dimension of that "
        "name, also for what autotune would supply",
        where, join(missing));
  }
  for (const TensorSpec& spec : domain.tensors) {
    const auto passes = [&](const Parameter& p) {
      return (p.kind == Kind::pointer || p.kind == Kind::item) && p.given.value.text == spec.name;
    };
    if (!spec.is_source && std::ranges::none_of(parameters, passes))
      throw InputError("{}: the tensor {} is not in args, so the kernel cannot see it", where,
                       spec.name);
  }
}

double real_of(const Parameter& parameter, const Case& test) {
  if (parameter.kind == Kind::item) {
    const Tensor& tensor = test.tensors.at(parameter.given.value.text).tensor;
    return tensor.bytes.empty() ? 0 : tensor.value(0);
  }
  return in_context(fmt::format("{}: argument {}", parameter.given.where, parameter.name),
                    [&] { return evaluate_real(parameter.given.value, test); });
}

int64_t integer_of(const Parameter& parameter, const Case& test) {
  if (parameter.kind == Kind::item) {
    const Tensor& tensor = test.tensors.at(parameter.given.value.text).tensor;
    return tensor.bytes.empty() ? 0 : tensor.integer(0);
  }
  try {
    return evaluate_integer(parameter.given.value, test);
  } catch (const InputError& error) {
    throw InputError("{}: argument {}: {}", parameter.given.where, parameter.name, error.what());
  }
}

int64_t address_of(const Parameter& parameter, const Case& test) {
  const TensorSlice& slice = test.tensors.at(parameter.given.value.text);
  return kBufferAlignment + slice.layout.start * info(slice.tensor.dtype).bytes();
}

std::string traits_of(const Parameter& parameter, const Case& test) {
  const auto aligned = [&](int64_t value) {
    return parameter.specialises_on_alignment && value % kAlignment == 0 ? "D" : "";
  };
  const bool is_item = parameter.kind == Kind::item;
  if (parameter.kind == Kind::pointer) return aligned(address_of(parameter, test));
  if (parameter.kind == Kind::real ||
      (is_item && info(test.tensors.at(parameter.given.value.text).tensor.dtype).format))
    return parameter.is_constexpr ? fmt::format("{}", real_of(parameter, test)) : "";
  if (parameter.kind != Kind::integer && !is_item) return "";
  const int64_t value = integer_of(parameter, test);
  if (parameter.is_constexpr || (parameter.specialises_on_value && value == 1))
    return std::to_string(value);
  if (is_item && value < 0 &&
      test.tensors.at(parameter.given.value.text).tensor.dtype == DType::u64)
    return fmt::format("U{}", aligned(value));
  return fmt::format("{}{}", value == static_cast<int32_t>(value) ? "" : "L", aligned(value));
}

}  // namespace kerncheck::triton
