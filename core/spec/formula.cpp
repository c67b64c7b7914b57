#include "core/spec/formula.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

using Kind = SyntaxNode::Kind;

int64_t dimension(const std::string& name, const Case& scope) {
  if (const auto dim = scope.dims.find(name); dim != scope.dims.end()) return dim->second;
  if (name == "true" || name == "True") return 1;
  if (name == "false" || name == "False") return 0;
  if (scope.dims.empty()) throw InputError("unknown dimension '{}'", name);
  throw InputError("unknown dimension '{}'; known here: {}", name,
                   join(scope.dims, ", ", &Dims::value_type::first));
}

// x.stride[i] or x.shape[i], also with the round brackets that PyTorch uses.
int64_t tensor_property(const std::string& path, const SyntaxNode& index, const Case& scope) {
  const size_t dot = path.find('.');
  const std::string property = dot == std::string::npos ? "" : path.substr(dot + 1);
  const bool is_stride = property == "stride" || property == "strides";
  if (!is_stride && property != "shape" && property != "size") {
    throw InputError("cannot index '{}'; write x.stride[i] or x.shape[i]", path);
  }
  const auto slice = scope.tensors.find(path.substr(0, dot));
  if (slice == scope.tensors.end()) throw InputError("unknown tensor '{}'", path.substr(0, dot));
  const auto& values = is_stride ? slice->second.layout.strides : slice->second.tensor.shape;
  const auto rank = std::ssize(values);
  const int64_t axis = evaluate_integer(index, scope);
  if (axis < -rank || axis >= rank) {
    throw InputError("{}[{}] does not exist: the tensor has rank {}", path, axis, rank);
  }
  return values[(axis + rank) % rank];
}

int64_t integer_operator(const std::string& op, int64_t a, int64_t b) {
  if (op == "min") return std::min(a, b);
  if (op == "max") return std::max(a, b);
  if (op == "==" || op == "!=") return (a == b) == (op == "==") ? 1 : 0;
  if (op == "<" || op == ">=") return (a < b) == (op == "<") ? 1 : 0;
  if (op == ">" || op == "<=") return (a > b) == (op == ">") ? 1 : 0;
  const __int128_t wide = a;
  __int128_t result = 0;
  if (op == "+" || op == "-") {
    result = op == "+" ? wide + b : wide - b;
  } else if (op == "*") {
    result = wide * b;
  } else if (op == "/" || op == "%" || op == "cdiv") {
    if (b == 0) throw InputError("division by zero");
    const bool rounds_up = op == "cdiv" && wide % b != 0 && (a < 0) == (b < 0);
    result = op == "%" ? wide % b : wide / b + (rounds_up ? 1 : 0);
  } else {
    throw InputError("unknown function '{}' of two arguments; there are cdiv, min and max", op);
  }
  if (result != static_cast<int64_t>(result)) throw InputError("the value overflows 64 bits");
  return static_cast<int64_t>(result);
}

int64_t integer_call(const SyntaxNode& call, const Case& scope) {
  const auto& args = call.children;
  if (args.size() == 1 && call.text.find('.') != std::string::npos) {
    return tensor_property(call.text, args[0], scope);
  }
  if (args.size() == 2) {
    return integer_operator(call.text, evaluate_integer(args[0], scope),
                            evaluate_integer(args[1], scope));
  }
  if (args.size() == 1 && call.text == "-") {
    return integer_operator("-", 0, evaluate_integer(args[0], scope));
  }
  if (args.size() == 1 && call.text == "next_pow2") {
    const int64_t value = std::max<int64_t>(evaluate_integer(args[0], scope), 1);
    if (value > int64_t{1} << 62) throw InputError("the value overflows 64 bits");
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
  }
  throw InputError(
      "no integer function '{}' takes {} argument(s); there are cdiv(a, b), min(a, b), max(a, b) "
      "and next_pow2(a)",
      call.text, args.size());
}

}  // namespace

int64_t evaluate_integer(const SyntaxNode& formula, const Case& scope) {
  if (formula.kind == Kind::number) {
    if (!formula.integer) throw InputError("expected an integer, not {}", formula.text);
    return *formula.integer;
  }
  if (formula.kind == Kind::name) return dimension(formula.text, scope);
  if (formula.kind == Kind::call) return integer_call(formula, scope);
  if (formula.kind == Kind::subscript && formula.children.size() == 2) {
    return tensor_property(formula.children[0].text, formula.children[1], scope);
  }
  throw InputError("expected a number or an expression over dimensions");
}

bool is_real(const SyntaxNode& formula) {
  if (formula.kind == SyntaxNode::Kind::number) return !formula.integer;
  return formula.text == "sqrt" || formula.text == "inf" ||
         std::ranges::any_of(formula.children, is_real);
}

double evaluate_real(const SyntaxNode& formula, const Case& scope) {
  if (formula.kind == Kind::number) return formula.real;
  if (formula.kind == Kind::name && formula.text == "inf") {
    return std::numeric_limits<double>::infinity();
  }
  const auto arg = [&](size_t i) { return evaluate_real(formula.children[i], scope); };
  const std::string& op = formula.text;
  if (formula.kind == Kind::call && formula.children.size() == 1) {
    if (op == "-") return -arg(0);
    if (op == "sqrt") return std::sqrt(arg(0));
  }
  if (formula.kind == Kind::call && formula.children.size() == 2) {
    if (op == "+") return arg(0) + arg(1);
    if (op == "-") return arg(0) - arg(1);
    if (op == "*") return arg(0) * arg(1);
    if (op == "/") return arg(0) / arg(1);
    if (op == "min") return std::min(arg(0), arg(1));
    if (op == "max") return std::max(arg(0), arg(1));
  }
  return static_cast<double>(evaluate_integer(formula, scope));
}

}  // namespace kerncheck
