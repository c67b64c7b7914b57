#include "targets/native/prototype.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>

#include "core/util/error.hpp"

namespace kerncheck::native {
namespace {

using Kind = ParameterType::Kind;

// `text` is a declaration, such as "const unsigned long *counts".
ParameterType parse_type(std::string text) {
  static const std::map<std::string, std::pair<Kind, size_t>> known = [] {
    std::map<std::string, std::pair<Kind, size_t>> words{
        {"void", {Kind::other, 0}},           {"float", {Kind::ieee, 4}},
        {"double", {Kind::ieee, 8}},          {"_Float16", {Kind::ieee, 2}},
        {"__bf16", {Kind::bfloat, 2}},        {"bool", {Kind::boolean, 1}},
        {"_Bool", {Kind::boolean, 1}},        {"char", {Kind::signed_int, 1}},
        {"short", {Kind::signed_int, 2}},     {"int", {Kind::signed_int, 4}},
        {"enum", {Kind::signed_int, 4}},      {"long", {Kind::signed_int, 8}},
        {"ptrdiff_t", {Kind::signed_int, 8}}, {"ssize_t", {Kind::signed_int, 8}},
        {"size_t", {Kind::unsigned_int, 8}}};
    for (const size_t bytes : {1, 2, 4, 8}) {
      words[fmt::format("int{}_t", 8 * bytes)] = {Kind::signed_int, bytes};
      words[fmt::format("uint{}_t", 8 * bytes)] = {Kind::unsigned_int, bytes};
    }
    return words;
  }();
  const std::string given = text;
  std::ranges::replace_if(text, [](unsigned char c) { return !std::isalnum(c) && c != '_'; }, ' ');
  std::optional<std::pair<Kind, size_t>> type;
  bool is_unsigned = false;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    is_unsigned |= word == "unsigned";
    if (type && word == "double") throw InputError("long double is not supported");
    if (!type && known.contains(word)) type = known.at(word);
  }
  if (is_unsigned) type = {Kind::unsigned_int, type ? type->second : 4};
  const auto [kind, size] = type.value_or(std::pair(Kind::other, 0));
  if (given.find_first_of("*[") != std::string::npos) return {Kind::pointer, 8, 8, kind, size};
  if (!type)
    throw InputError(
        "cannot tell the type of '{}'; write it with C's own types, such as int or float",
        given.substr(std::min(given.find_first_not_of(" \t\n"), given.size())));
  return {kind, size, std::max<size_t>(size, 1)};
}

Prototype parse(const std::string& signature) {
  const size_t open = signature.find('(');
  const size_t close = signature.rfind(')');
  if (open == std::string::npos || close == std::string::npos || close < open) {
    throw InputError(
        "expected a C prototype, such as \"void scale(float* y, const float* x, float by, int "
        "n)\"");
  }
  Prototype result{parse_type(signature.substr(0, open))};
  std::istringstream list(signature.substr(open + 1, close - open - 1));
  for (std::string item; std::getline(list, item, ',');) {
    if (const ParameterType type = parse_type(item); type.size > 0)
      result.parameters.push_back(type);
  }
  return result;
}

const TensorSpec* tensor_named(const Domain& domain, const std::string& name) {
  const auto spec = std::ranges::find(domain.tensors, name, &TensorSpec::name);
  return spec == domain.tensors.end() ? nullptr : &*spec;
}

// C has no types for most narrow floats, so functions pass their bits as integers.
void allow_bits(ParameterType& type, const TensorSpec* spec) {
  const bool is_integer = type.kind == Kind::signed_int || type.kind == Kind::unsigned_int;
  if (spec && is_integer && info(spec->dtype).format && type.size <= 2) type.kind = Kind::raw;
}

void check_result(ParameterType type, const NativeSection& section, const Domain& domain) {
  const TensorSpec* spec = tensor_named(domain, section.returns);
  if (!spec || !spec->assigned || !spec->shape.empty())
    throw InputError("returns must name an output of shape []");
  allow_bits(type, spec);
  const DTypeInfo& own = info(spec->dtype);
  const bool is_float =
      type.kind == Kind::ieee || type.kind == Kind::bfloat || type.kind == Kind::raw;
  if (type.size != static_cast<size_t>(own.bytes()) || is_float != (own.format != nullptr)) {
    throw InputError("returns needs a signature whose result is {}, as {} is", own.name,
                     spec->name);
  }
}

}  // namespace

Prototype prototype_of(const NativeSection& section, const Domain& domain) {
  return in_context(section.where + ": native.signature", [&] {
    Prototype result = section.signature.empty() ? Prototype{} : parse(section.signature);
    for (size_t i = 0; i < section.args.size(); ++i) {
      const FormulaSetting& arg = section.args[i];
      const TensorSpec* tensor = tensor_named(domain, arg.text);
      if (!section.signature.empty()) {
        if (i < result.parameters.size()) allow_bits(result.parameters[i], tensor);
      } else if (tensor ? !tensor->assigned && tensor->shape.empty()
                        : arg.value.kind == SyntaxNode::Kind::number && !arg.value.integer) {
        throw InputError("it is needed, to tell how to pass {}", arg.text);
      } else {
        result.parameters.push_back(
            {tensor || arg.text == "null" ? Kind::pointer : Kind::signed_int, 8, 8});
      }
    }
    if (!section.returns.empty()) check_result(result.result, section, domain);
    return result;
  });
}

}  // namespace kerncheck::native
